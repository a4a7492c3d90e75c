<?php

declare(strict_types=1);

namespace Paidhook;

use Paidhook\Internal\Native;
use Paidhook\Internal\Record;
use Paidhook\Internal\Wire;

/** One payment as a provider reported it. Null means "not stated", never zero. */
final class Payment implements \JsonSerializable
{
    use Record;

    /**
     * @param string|null $reference The merchant's order reference.
     * @param numeric-string|null $amount An exact decimal in major units.
     * @param int|null $version The provider's counter, or else its update time in microseconds.
     * @param bool|null $live False for a sandbox payment.
     * @param bool $recurring Whether the provider billed this by itself, as for a renewal.
     */
    public function __construct(
        public readonly string $id,
        public readonly PaymentStatus $status,
        public readonly ?string $checkoutId = null,
        public readonly ?string $reference = null,
        public readonly ?string $providerStatus = null,
        public readonly ?string $amount = null,
        public readonly ?string $currency = null,
        public readonly ?int $version = null,
        public readonly bool $versionIsCounter = false,
        public readonly ?bool $live = null,
        public readonly bool $recurring = false,
    ) {
    }

    /** Reads what `toJson` wrote, in any language. */
    public static function fromJson(string $json): self
    {
        return self::fromWire(Native::call('payment', $json));
    }

    /** The stored form. */
    public function toJson(): string
    {
        $stored = Native::call('payment', Wire::json($this->toWire()));
        return \json_encode($stored, \JSON_UNESCAPED_SLASHES | \JSON_UNESCAPED_UNICODE | \JSON_THROW_ON_ERROR);
    }

    /**
     * Whether this is paid, for exactly this amount in this currency.
     *
     * @param string|int|\Stringable $amount In major units. A float is refused.
     */
    public function covers(string|int|float|\Stringable $amount, string $currency): bool
    {
        $arguments = ['payment' => $this->toWire(), 'amount' => Wire::amount($amount), 'currency' => $currency];
        return Native::call('covers', Wire::arguments($arguments));
    }

    /**
     * @internal
     * @return list<string|int|bool|null>
     */
    public function toWire(): array
    {
        return [
            $this->id,
            $this->checkoutId,
            $this->reference,
            $this->status->value,
            $this->providerStatus,
            $this->amount,
            $this->currency,
            $this->version,
            $this->versionIsCounter,
            $this->live,
            $this->recurring,
        ];
    }

    /**
     * @internal
     * @param array<string, mixed>|null $payment
     * @return ($payment is null ? null : self)
     */
    public static function fromWire(?array $payment): ?self
    {
        return $payment === null ? null : new self(
            $payment['id'],
            PaymentStatus::from($payment['status']),
            $payment['checkout_id'] ?? null,
            $payment['reference'] ?? null,
            $payment['provider_status'] ?? null,
            $payment['amount'] ?? null,
            $payment['currency'] ?? null,
            $payment['version'] ?? null,
            $payment['version_is_counter'] ?? false,
            $payment['live'] ?? null,
            $payment['recurring'] ?? false,
        );
    }

    /**
     * Reads the eleven compact fields from `$at` on. `?:` would take a reference or amount of "0"
     * for an empty one.
     *
     * @internal
     * @param list<string> $fields
     */
    public static function fromFields(array $fields, int $at): self
    {
        return new self(
            $fields[$at],
            // On each request, `from` first builds every case.
            $fields[$at + 3] === 'paid' ? PaymentStatus::Paid : PaymentStatus::from($fields[$at + 3]),
            $fields[$at + 1] === '' ? null : $fields[$at + 1],
            $fields[$at + 2] === '' ? null : $fields[$at + 2],
            $fields[$at + 4] === '' ? null : $fields[$at + 4],
            $fields[$at + 5] === '' ? null : $fields[$at + 5],
            $fields[$at + 6] === '' ? null : $fields[$at + 6],
            $fields[$at + 7] === '' ? null : (int) $fields[$at + 7],
            $fields[$at + 8] === '1',
            $fields[$at + 9] === '' ? null : $fields[$at + 9] === '1',
            $fields[$at + 10] === '1',
        );
    }
}
