<?php

declare(strict_types=1);

namespace Paidhook;

use Paidhook\Internal\Record;

/** What one `reconcile` did. */
final class Sweep implements \JsonSerializable
{
    use Record;

    public function __construct(
        public readonly int $checked,
        public readonly int $found,
        public readonly int $failed,
    ) {
    }
}
