<?php

declare(strict_types=1);

namespace Paidhook;

use Paidhook\Internal\Record;
use Paidhook\Internal\Wire;

/** One thing that happened to an order. */
final class TimelineEntry implements \JsonSerializable
{
    use Record;

    public function __construct(
        public readonly \DateTimeImmutable $happenedAt,
        public readonly string $what,
        public readonly string $detail,
        public readonly ?string $eventKey,
    ) {
    }

    /**
     * @internal
     * @param array<string, mixed> $timelineEntry
     */
    public static function fromWire(array $timelineEntry): self
    {
        return new self(
            Wire::time($timelineEntry['happened_at']),
            $timelineEntry['what'],
            $timelineEntry['detail'],
            $timelineEntry['event_key'] ?? null,
        );
    }
}
