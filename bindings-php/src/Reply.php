<?php

declare(strict_types=1);

namespace Paidhook;

use Psr\Http\Message\ResponseFactoryInterface;
use Psr\Http\Message\ResponseInterface;

/** The answer to a webhook. */
final class Reply
{
    /** The body may quote the request, so a browser must not take it for a page. */
    public const HEADERS = ['Content-Type' => 'text/plain; charset=utf-8', 'X-Content-Type-Options' => 'nosniff'];

    public function __construct(
        public readonly int $status,
        public readonly string $body,
        public readonly Outcome $outcome,
    ) {
    }

    /** Answers the request that PHP is serving. */
    public function send(): void
    {
        if (!\headers_sent($file, $line)) {
            \http_response_code($this->status);
            foreach (self::HEADERS as $name => $value) {
                \header("$name: $value");
            }
        } elseif (($sent = \http_response_code()) !== $this->status) {
            \error_log(
                "paidhook error: the webhook was answered $sent instead of $this->status,"
                . " because output started at $file:$line",
            );
        }
        echo $this->body;
    }

    /** The reply as a PSR-7 response. */
    public function toResponse(ResponseFactoryInterface $factory): ResponseInterface
    {
        $response = $factory->createResponse($this->status);
        foreach (self::HEADERS as $name => $value) {
            $response = $response->withHeader($name, $value);
        }
        $response->getBody()->write($this->body);
        $response->getBody()->rewind();
        return $response;
    }
}
