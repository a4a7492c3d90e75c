<?php

/*
 * Writes the class Declarations from the C header, for the package: php declarations.php HEADER
 *
 * PHP-FPM parses declarations again on each request, so each constant has only what one class
 * calls, with no comments or parameter names.
 */

declare(strict_types=1);

const PARTS = [
    'CALL' => 'result|free|call',
    'VERIFIER' => 'lent_\w+',
    'INBOX' => 'result|free|inbox\w*|pending|wait',
];

$header = preg_replace(['~^\s*(#|//|/\*).*$~m', '~\s+~'], ['', ' '], file_get_contents($argv[1]));
preg_match_all('~\w(?:[^;{]|\{[^}]*\})*;~', $header, $statements);

echo "<?php\n\ndeclare(strict_types=1);\n\nnamespace Paidhook\\Internal;\n\n";
echo "/** @internal Made from paidhook.h. */\nfinal class Declarations\n{\n";
foreach (PARTS as $constant => $names) {
    $wanted = preg_grep("~paidhook_($names)[;(]~", $statements[0]);
    $declarations = preg_replace(['~\w+(?=[,)])~', '~struct (?=paidhook_\w+ (\*|paidhook_\w+\(|\)))~'], '', $wanted);
    echo "    public const $constant = '", implode(' ', $declarations), "';\n";
}
echo "}\n";
