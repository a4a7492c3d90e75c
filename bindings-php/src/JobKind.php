<?php

declare(strict_types=1);

namespace Paidhook;

/** Which handler takes a job. */
enum JobKind: string
{
    case Paid = 'paid';
    case Review = 'review';
    case Event = 'event';
}
