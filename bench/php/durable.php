<?php

// Takes orders from checkout to fulfilment on one store, one at a time. See bench/stores.py.

declare(strict_types=1);

use Paidhook\Inbox;

require __DIR__ . '/harness.php';

function own(array $plan): array
{
    $inbox = new Inbox($plan['urls']['shop'], ['shop' => ['provider' => 'stripe', 'secret' => SECRET]]);
    // The clock stands still, so an order is due once.
    $swept = new Inbox($plan['urls']['swept'], ['shop' => $plan['swept_endpoint']], ['test_clock' => time()]);
    return [
        'expect' => fn (string $reference) => $inbox->expect('shop', $reference, '49.99', 'USD'),
        'receive' => fn (mixed ...$request) => same($inbox->receive('shop', ...$request)->status, 200),
        'work' => fn (): int => $inbox->work(fn () => null, untilIdle: true)->done,
        'leave open' => fn (string $reference) => $swept->expect('shop', $reference, '49.99', 'USD'),
        'sweep' => fn (): int => $swept->reconcile()->checked,
    ];
}

/** Returns a function that runs a step of the hand-written inbox, and returns its rows. */
function connect(array $plan): Closure
{
    $url = parse_url($plan['urls']['peer']);
    $name = basename($url['path']);
    $database = $plan['store'] === 'SQLite'
        ? new PDO($plan['urls']['peer'])
        : new PDO("pgsql:host=$url[host];port=$url[port];dbname=$name;$url[query]", $url['user']);
    array_map($database->exec(...), $plan['setup']);
    $statements = array_map($database->prepare(...), $plan['steps']);
    return function (string $step, mixed ...$values) use ($statements): array {
        foreach ($values as $index => $value) {
            $isBody = is_string($value) && $value[0] === '{';
            $statements[$step]->bindValue($index + 1, $value, $isBody ? PDO::PARAM_LOB : PDO::PARAM_STR);
        }
        $statements[$step]->execute();
        return $statements[$step]->fetchAll(PDO::FETCH_NUM);
    };
}

function byHand(Closure $run, string $apiUrl): array
{
    $expect = fn (string $reference) => $run('expect', $reference, 4999, 'usd');
    $api = curl_init();
    curl_setopt_array($api, [CURLOPT_RETURNTRANSFER => true, CURLOPT_PROXY => '']);
    return [
        'expect' => $expect,
        'receive' => function (string $body, array $server) use ($run): void {
            checkByHand($body, $server);
            ['id' => $id, 'data' => ['object' => $paid]] = json_decode($body, true, flags: JSON_THROW_ON_ERROR);
            $reference = $paid['metadata']['order_id'];
            $run('receive', $id, $reference, $paid['status'], $paid['amount'], $paid['currency'], $body);
        },
        'work' => function () use ($run): int {
            for ($done = 0; $jobs = $run('claim', 1); $done++) {
                [[$id, $body]] = $jobs;
                json_decode(is_string($body) ? $body : stream_get_contents($body), true, flags: JSON_THROW_ON_ERROR);
                $run('finish', "[$id]");
            }
            return $done;
        },
        'leave open' => $expect,
        'sweep' => function () use ($run, $api, $apiUrl): int {
            for ($checked = 0; $orders = $run('sweep'); $checked += count($orders)) {
                $references = implode(',', array_column($orders, 0));
                curl_setopt($api, CURLOPT_URL, "$apiUrl/orders?merchantOrderNo=$references");
                json_decode(curl_exec($api), true, flags: JSON_THROW_ON_ERROR);
            }
            return $checked;
        },
    ];
}

/** References, bodies and headers. Ids are random, as a provider's are. */
function purchases(int $count): array
{
    return array_map(function (): array {
        $serial = bin2hex(random_bytes(8));
        $body = str_replace(str_repeat('0', 16), $serial, load('2KB'));
        return ["order-$serial", $body, server($body)];
    }, range(1, $count));
}

$plan = json_decode(file_get_contents($argv[1]), true, flags: JSON_THROW_ON_ERROR);
[$rounds, $count, $swept] = QUICK ? [2, 32, 100] : [3, 256, 1000];
$run = connect($plan);
$shops = ['paidhook' => own($plan), 'PDO by hand' => byHand($run, $plan['api_url'])];
$times = [];
for ($round = 0; $round < $rounds; $round++) {
    foreach ($shops as $subject => $shop) {
        $batch = purchases($count);
        $steps = [
            'expect:1 caller' => [fn (int $order) => $shop['expect']($batch[$order][0]), $count],
            'receive:1 caller' => [fn (int $order) => $shop['receive']($batch[$order][1], $batch[$order][2]), $count],
            'work:1 at a time' => [fn () => same($shop['work'](), $count), 1],
        ];
        foreach ($steps as $row => [$step, $calls]) {
            $times[$row][$subject][] = repeat($step, $calls) / $count;
        }
        array_map($shop['leave open'], array_column(purchases($swept), 0));
        $times['sweep:each due order'][$subject][] = repeat(fn () => same($shop['sweep'](), $swept), 1) / $swept;
    }
    $chunks = array_chunk(array_merge(...array_map(fn ($one) => array_slice($one, 0, 2), purchases($count))), 64);
    $insert = fn (int $chunk) => $run('bare', ...$chunks[$chunk]);
    $times['receive:1 caller']['limit: bare inserts, 32 a commit'][] = repeat($insert, count($chunks)) / $count;
}
foreach ($times as $row => $subjects) {
    [$operation, $input] = explode(':', $row);
    foreach ($subjects as $subject => $micros) {
        report($operation, "$plan[store], $input", $subject, min($micros));
    }
}
