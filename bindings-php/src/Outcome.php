<?php

declare(strict_types=1);

namespace Paidhook;

/** What became of a request. */
enum Outcome: string
{
    case Stored = 'stored';
    case Duplicate = 'duplicate';
    case Unreadable = 'unreadable';
    case Hint = 'hint';
    case Ping = 'ping';
    case Rejected = 'rejected';
    case UnknownEndpoint = 'unknown_endpoint';
    case Unavailable = 'unavailable';
}
