<?php

require 'vendor/autoload.php';

$inbox = new Paidhook\Inbox(getenv('INBOX'), ['shop' => ['provider' => 'stripe', 'secret' => getenv('SECRET')]]);
$inbox->expect('shop', 'A-1', amount: '49.99', currency: 'USD');
for ($sent = 0; $sent < 2; $sent++) {
    $reply = $inbox->receive('shop', getenv('BODY'), ['Stripe-Signature' => getenv('SIGNATURE')]);
    echo "$reply->status {$reply->outcome->value}\n";
}
$inbox->work(onPaid: fn ($job) => print "ship $job->reference\n", untilIdle: true);
echo $inbox->order('A-1')->status->value, "\n";
