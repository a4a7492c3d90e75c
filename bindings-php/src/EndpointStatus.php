<?php

declare(strict_types=1);

namespace Paidhook;

use Paidhook\Internal\Record;
use Paidhook\Internal\Wire;

/** The health of one endpoint. */
final class EndpointStatus implements \JsonSerializable
{
    use Record;

    /**
     * @param bool $confirms Whether it asks the provider's API.
     * @param array<string, int> $counts
     */
    public function __construct(
        public readonly string $name,
        public readonly string $provider,
        public readonly bool $sandbox,
        public readonly bool $confirms,
        public readonly array $counts,
        public readonly ?\DateTimeImmutable $lastWebhookAt,
        public readonly ?string $lookupProblem,
    ) {
    }

    /**
     * @internal
     * @param array<string, mixed> $endpointStatus
     */
    public static function fromWire(array $endpointStatus): self
    {
        return new self(
            $endpointStatus['name'],
            $endpointStatus['provider'],
            $endpointStatus['sandbox'],
            $endpointStatus['confirms'],
            $endpointStatus['counts'],
            Wire::time($endpointStatus['last_webhook_at'] ?? null),
            $endpointStatus['lookup_problem'] ?? null,
        );
    }
}
