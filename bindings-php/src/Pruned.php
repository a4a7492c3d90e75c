<?php

declare(strict_types=1);

namespace Paidhook;

use Paidhook\Internal\Record;

/** What one `prune` removed. */
final class Pruned implements \JsonSerializable
{
    use Record;

    public function __construct(
        public readonly int $bodies,
        public readonly int $events,
    ) {
    }
}
