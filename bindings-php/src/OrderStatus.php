<?php

declare(strict_types=1);

namespace Paidhook;

/** Where an order stands. */
enum OrderStatus: string
{
    case Open = 'open';
    case Review = 'review';
    case Paid = 'paid';
    case Held = 'held';
    case Fulfilled = 'fulfilled';
    case Canceled = 'canceled';
}
