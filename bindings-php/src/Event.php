<?php

declare(strict_types=1);

namespace Paidhook;

use Paidhook\Internal\Wire;

/** One thing that a provider reported. */
final class Event implements \JsonSerializable
{
    /**
     * @param string $id The dedupe key: equal on a retry, and taken only from signed content.
     * @param string $body The raw body. In a job it is empty for a lookup, or once pruned.
     */
    public function __construct(
        public readonly string $provider,
        public readonly string $id,
        public readonly string $type,
        public readonly ?int $occurredAtMicros,
        public readonly string $body,
        public readonly ?Payment $payment,
    ) {
    }

    /** When it happened. A date costs more to build than a signature to check, so it is built here. */
    public function occurredAt(): ?\DateTimeImmutable
    {
        return Wire::time($this->occurredAtMicros);
    }

    /**
     * The body is left out, because it need not be text.
     *
     * @return array<string, mixed>
     */
    public function jsonSerialize(): array
    {
        return [
            'provider' => $this->provider,
            'id' => $this->id,
            'type' => $this->type,
            'occurred_at' => $this->occurredAt()?->format(\DATE_RFC3339_EXTENDED),
            'payment' => $this->payment,
        ];
    }

    /**
     * @internal
     * @param array<string, mixed> $event
     */
    public static function fromWire(array $event): self
    {
        return new self(
            $event['provider'],
            $event['id'],
            $event['type'],
            $event['occurred_at'] ?? null,
            \base64_decode($event['body_base64']),
            Payment::fromWire($event['payment'] ?? null),
        );
    }
}
