<?php

declare(strict_types=1);

namespace Paidhook;

/** The state in a JobState. */
enum State: string
{
    case Waiting = 'waiting';
    case Running = 'running';
    case Held = 'held';
    case Dead = 'dead';
    case Done = 'done';
}
