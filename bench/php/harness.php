<?php

// The requests and the timing that both benchmarks use.

declare(strict_types=1);

(require 'vendor/autoload.php')->addPsr4('Paidhook\\Tests\\', __DIR__ . '/../../bindings-php/tests');
require __DIR__ . '/public/by-hand.php';

const SECRET = 'whsec_benchmark';
define('QUICK', (bool) getenv('BENCH_QUICK'));

function report(string $operation, string $input, string $subject, float $micros, string $interface = 'PHP'): void
{
    echo json_encode(compact('operation', 'interface', 'input', 'subject', 'micros')), "\n";
}

/** The microseconds that this many calls take. */
function repeat(Closure $subject, int $calls): float
{
    $started = hrtime(true);
    for ($call = 0; $call < $calls; $call++) {
        $subject($call);
    }
    return (hrtime(true) - $started) / 1000;
}

/** Times the subjects in turn, and reports the best round of each. */
function race(string $operation, string $input, array $subjects, string $interface = 'PHP'): void
{
    [$rounds, $length] = QUICK ? [9, 2000] : [25, 8000];
    $calls = array_map(function (Closure $subject) use ($length): int {
        $subject();
        return (int) ceil(3 * $length / repeat($subject, 3));
    }, $subjects);
    $best = array_fill_keys(array_keys($subjects), INF);
    for ($round = 0; $round < $rounds; $round++) {
        foreach ($subjects as $name => $subject) {
            $best[$name] = min($best[$name], repeat($subject, $calls[$name]) / $calls[$name]);
        }
    }
    array_walk($best, fn (float $micros, string $name) => report($operation, $input, $name, $micros, $interface));
}

function load(string $name, string $extension = 'json'): string
{
    return file_get_contents(getenv('BENCH_BODIES') . "/$name.$extension");
}

/** 30 headers, one of which signs the body, as Stripe does unless another is given. */
function headers(string $body, ?array $signed = null): array
{
    $now = time();
    $headers = $signed ?? ['Stripe-Signature' => "t=$now,v1=" . hash_hmac('sha256', "$now.$body", SECRET)];
    foreach (range(0, 28) as $number) {
        $headers['X-' . str_pad("$number", 2 + $number % 24, '0', STR_PAD_LEFT)] = 'a value of an ordinary length';
    }
    return $headers;
}

/** The headers as `$_SERVER` has them. */
function server(string $body, ?array $signed = null): array
{
    $headers = headers($body, $signed);
    $name = fn (string $name): string => 'HTTP_' . strtr(strtoupper($name), '-', '_');
    return array_combine(array_map($name, array_keys($headers)), $headers);
}

function same(mixed $got, mixed $wanted): void
{
    $got === $wanted || throw new LogicException('a subject gave the wrong result: ' . json_encode($got));
}

function refused(Closure $check, string $body, array $server): void
{
    try {
        $check($body, $server);
    } catch (RuntimeException) {
        return;
    }
    throw new LogicException('a forgery was accepted');
}
