<?php

declare(strict_types=1);

namespace Paidhook;

/** Why a person must look. */
enum ReviewReason: string
{
    case Underpaid = 'underpaid';
    case AmountMismatch = 'amount_mismatch';
    case CurrencyMismatch = 'currency_mismatch';
    case UnknownOrder = 'unknown_order';
    case SecondPayment = 'second_payment';
    case AlreadySettled = 'already_settled';
    case Reversed = 'reversed';
    case TestMode = 'test_mode';
    case Ambiguous = 'ambiguous';
    case NotConfirmed = 'not_confirmed';
    case Unreadable = 'unreadable';
}
