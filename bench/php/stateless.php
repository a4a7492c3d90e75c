<?php

// Layer 1, in one process and through nginx and PHP-FPM.

declare(strict_types=1);

use Paidhook\Event;
use Paidhook\Inbox;
use Paidhook\Paidhook;
use Paidhook\Tests\Site;
use Paidhook\Verifier;

require __DIR__ . '/harness.php';

const OURS = 'pi_0000000000000000 paid 49.99';
const THEIRS = 'pi_0000000000000000 succeeded 4999';

$verifier = new Verifier('stripe', SECRET);
race('construct', 'stripe', [
    'paidhook' => fn () => new Verifier('stripe', SECRET),
    'hash_init' => fn () => hash_init('sha256', HASH_HMAC, SECRET),
]);
foreach (['0.3KB', '2KB', '3KB-real', '5KB-pretty', '10KB-escapes-last', '100KB', '1MiB'] as $name) {
    $server = server($body = load($name));
    race('verify_signature', $name, [
        'paidhook' => fn () => $verifier->verifySignature($body, $server),
        'hash_hmac' => fn () => checkByHand($body, $server),
        'limit: SHA-256' => fn () => openssl_digest($body, 'sha256', true),
    ]);
    race('verify', $name, [
        'paidhook' => function () use ($verifier, $body, $server): void {
            $payment = $verifier->verify($body, $server)[0]->payment;
            same("$payment->id {$payment->status->value} $payment->amount", OURS);
        },
        'hash_hmac + json_decode' => fn () => same(readByHand($body, $server), THEIRS),
        'limit: SHA-256' => fn () => openssl_digest($body, 'sha256', true),
    ]);
}

$fields = fn (Event $event): array => [$event->id, $event->payment->status, $event->payment->amount];
[$body, $gocardless] = [load('gocardless-batch', 'body'), new Verifier('gocardless', SECRET)];
$server = server($body, ['Webhook-Signature' => hash_hmac('sha256', $body, SECRET)]);
race('verify', 'gocardless-batch', [
    'paidhook' => fn () => array_map($fields, $gocardless->verify($body, $server)),
    'hash_hmac + json_decode' => function () use ($body, $server): array {
        same(hash_equals(hash_hmac('sha256', $body, SECRET), $server['HTTP_WEBHOOK_SIGNATURE']), true);
        $events = json_decode($body, true, flags: JSON_THROW_ON_ERROR)['events'];
        return array_map(fn (array $event) => [$event['id'], $event['action'], $event['links']['payment']], $events);
    },
]);

[$body, $pem] = [load('alipay-form', 'body'), load('alipay', 'pem')];
[$alipay, $key] = [new Verifier('alipay', $pem, ['account' => '2021000000000042']), openssl_pkey_get_public($pem)];
race('verify', 'alipay-form', [
    'paidhook' => fn () => array_map($fields, $alipay->verify($body, $server)),
    'openssl_verify + parse_str' => function () use ($body, $key): array {
        parse_str($body, $form);
        $signature = base64_decode($form['sign']);
        unset($form['sign'], $form['sign_type']);
        ksort($form, SORT_STRING);
        $pairs = array_map(fn (string $name, string $value) => "$name=$value", array_keys($form), $form);
        same(openssl_verify(implode('&', $pairs), $signature, $key, OPENSSL_ALGO_SHA256), 1);
        return [$form['notify_id'], $form['trade_status'], $form['total_amount']];
    },
]);

[$body, $forged] = [load('2KB'), server('another body')];
race('rejection', '2KB', [
    'paidhook' => fn () => refused($verifier->verify(...), $body, $forged),
    'hash_hmac' => fn () => refused(checkByHand(...), $body, $forged),
]);
$payment = $verifier->verify($body, server($body))[0]->payment;
race('compare', 'two payments', ['paidhook' => fn () => Paidhook::compare($payment, $payment)]);

// A whole request, from the client's side.
$site = new Site(workers: 1);
foreach (['0.3KB', '2KB', '3KB-real', '5KB-pretty', '10KB-escapes-last', '100KB'] as $name) {
    $request = fn (string $script) => $site->request($script, load($name), headers(load($name)));
    [$ours, $theirs] = [$request('paidhook.php'), $request('by-hand.php')];
    race('verify', $name, [
        'paidhook' => fn () => same(curl_exec($ours), OURS),
        'hash_hmac + json_decode' => fn () => same(curl_exec($theirs), THEIRS),
    ], 'PHP-FPM');
}
unset($site, $request);

$open = fn () => new Inbox('sqlite:bench.db', ['shop' => ['provider' => 'stripe', 'secret' => SECRET]]);
($inbox = $open())->ready();
race('construct', 'an inbox that is open', ['paidhook' => $open]);

$program = '$started = hrtime(true); require "vendor/autoload.php";
    (new Paidhook\Verifier("stripe", $argv[1]))->verify($argv[2], ["Stripe-Signature" => $argv[3]]);
    printf("%.1f", (hrtime(true) - $started) / 1000);';
$command = [PHP_BINARY, '-r', $program, SECRET, $body, headers($body)['Stripe-Signature']];
$firstCall = function () use ($command): float {
    $micros = exec(implode(' ', array_map(escapeshellarg(...), $command)), result_code: $status);
    same($status, 0);
    return (float) $micros;
};
report('import', 'to the first verify', 'paidhook', min(array_map($firstCall, range(1, 7))));
