<?php

declare(strict_types=1);

namespace Paidhook;

use Paidhook\Internal\Record;
use Paidhook\Internal\Wire;

/** What one call of `work` did. */
final class Summary implements \JsonSerializable
{
    use Record;

    public function __construct(
        public readonly int $done,
        public readonly int $failed,
        public readonly ?\DateTimeImmutable $nextDueAt,
    ) {
    }

    /**
     * @internal
     * @param array<string, mixed> $summary
     */
    public static function fromWire(array $summary): self
    {
        return new self(
            $summary['done'],
            $summary['failed'],
            Wire::time($summary['next_due_at'] ?? null),
        );
    }
}
