<?php

declare(strict_types=1);

namespace Paidhook;

/** Where a payment's money is. */
enum PaymentStatus: string
{
    case Unknown = 'unknown';
    case Pending = 'pending';
    case Authorized = 'authorized';
    case Failed = 'failed';
    case Canceled = 'canceled';
    case Underpaid = 'underpaid';
    case Paid = 'paid';
    case PartiallyRefunded = 'partially_refunded';
    case Refunded = 'refunded';
    case Disputed = 'disputed';
}
