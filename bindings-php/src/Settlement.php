<?php

declare(strict_types=1);

namespace Paidhook;

/** How an order ended outside paidhook. */
enum Settlement: string
{
    case Fulfilled = 'fulfilled';
    case Canceled = 'canceled';
}
