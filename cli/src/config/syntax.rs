//! Finds the key that a TOML syntax error belongs to. The parser gives only a position.

use toml::de::{DeTable, Error};

pub(super) struct Mistake<'a> {
    pub(super) offset: usize,
    /// The table and the key, as far as they are known.
    pub(super) key: String,
    pub(super) problem: &'a str,
}

impl<'a> Mistake<'a> {
    pub(super) fn first(text: &str, errors: &'a [Error]) -> Option<Self> {
        let position = |error: &Error| error.span().map_or(text.len(), |span| span.start);
        let error = errors.iter().min_by_key(|error| position(error))?;
        // A value can span lines, so its statement starts after the last line that leaves valid TOML.
        let line_starts = text.rmatch_indices('\n').map(|(end, _)| end + 1);
        let start = (line_starts.filter(|start| *start <= position(error)))
            .find(|start| DeTable::parse(&text[..*start]).is_ok())
            .unwrap_or(0);
        let (before, statement) =
            (&text[..start], text[start..].lines().next().unwrap_or_default());
        let names = match statement.trim_start().starts_with('[') {
            true => [table_of(statement), None],
            false => [before.lines().rev().find_map(table_of), key_of(statement)],
        };
        Some(Self {
            offset: error.span().map_or(start, |span| span.start.min(text.trim_end().len())),
            key: names.into_iter().flatten().collect::<Vec<_>>().join("."),
            problem: error.message(),
        })
    }
}

fn table_of(line: &str) -> Option<&str> {
    plain(line.trim_start().strip_prefix('[')?.trim_start_matches('[').split(']').next()?)
}

fn key_of(line: &str) -> Option<&str> {
    let (key, value) = line.split_once('=')?;
    // A secret that was pasted on a line of its own can end in base64's padding.
    let is_padding = !key.ends_with(' ') && value.trim().trim_matches('=').is_empty();
    plain(key).filter(|_| !is_padding)
}

fn plain(key: &str) -> Option<&str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    Some(key.trim()).filter(|key| !key.is_empty() && key.bytes().all(is_plain))
}
