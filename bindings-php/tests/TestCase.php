<?php

declare(strict_types=1);

namespace Paidhook\Tests;

use Paidhook\PaidhookError;

abstract class TestCase extends \PHPUnit\Framework\TestCase
{
    /** The error that `$call` must throw. */
    protected function thrown($code, $call)
    {
        try {
            $call();
        } catch (PaidhookError $error) {
            $this->assertSame($code, $error->errorCode, $error->getMessage());
            return $error;
        }
        $this->fail("nothing threw $code");
    }

    /** Records as `json_encode` writes them. */
    protected static function plain($records)
    {
        return json_decode(json_encode($records), true);
    }
}
