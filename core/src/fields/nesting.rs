//! The limit on nesting. serde_json skips unwanted values without counting their depth.

/// The deepest nesting of objects and lists in a body.
pub(super) const MAX_DEPTH: usize = 10_000;

/// A one in each byte.
const ONES: u64 = u64::MAX / 255;
const BLOCK: usize = 64;

pub(super) fn too_deep(json: &[u8]) -> bool {
    // Summing bytes in short runs lets the compiler use vector instructions.
    let count = |run: &[u8]| usize::from(run.iter().map(|&byte| u8::from(opens(byte))).sum::<u8>());
    if json.len() <= MAX_DEPTH || json.chunks(192).map(count).sum::<usize>() <= MAX_DEPTH {
        return false;
    }
    let mut place = Place::default();
    let (blocks, rest) = json.as_chunks::<BLOCK>();
    blocks.iter().any(|block| !place.leap(block) && place.walk(block)) || place.walk(rest)
}

#[derive(Default)]
struct Place {
    depth: usize,
    in_string: bool,
    after_backslash: bool,
}

impl Place {
    /// Moves on byte by byte, and says whether that passes the limit.
    fn walk(&mut self, bytes: &[u8]) -> bool {
        bytes.iter().any(|&byte| {
            match byte {
                _ if self.after_backslash => self.after_backslash = false,
                b'\\' => self.after_backslash = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                b'{' | b'[' => self.depth += 1,
                _ => {}
            }
            self.depth > MAX_DEPTH
        })
    }

    /// Moves on by a whole block without a branch, unless it holds an escape or could pass the limit.
    fn leap(&mut self, block: &[u8; BLOCK]) -> bool {
        let has_escape = block.iter().fold(false, |has, &byte| has | (byte == b'\\'));
        if has_escape || self.after_backslash || self.depth + BLOCK > MAX_DEPTH {
            return false;
        }
        let mut kinds = [0; BLOCK];
        for (kind, &byte) in kinds.iter_mut().zip(block) {
            *kind =
                u8::from(byte == b'"') | u8::from(opens(byte)) << 1 | u8::from(closes(byte)) << 2;
        }
        let (mut quotes, mut opened, mut closed) = (u64::from(self.in_string), 0, 0);
        for word in kinds.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes)) {
            // Multiplying by `ONES` leaves a running total in each byte.
            let totals = (word & ONES).wrapping_mul(ONES).wrapping_add(quotes * ONES);
            let outside = !totals & ONES;
            opened += (word >> 1) & outside;
            closed += (word >> 2) & outside;
            quotes = totals >> 56;
        }
        let total = |counts: u64| usize::from(counts.wrapping_mul(ONES).to_be_bytes()[0]);
        self.depth = (self.depth + total(opened)).saturating_sub(total(closed));
        self.in_string = quotes % 2 == 1;
        true
    }
}

fn opens(byte: u8) -> bool {
    byte | 0x20 == b'{'
}

fn closes(byte: u8) -> bool {
    byte | 0x20 == b'}'
}

#[cfg(test)]
mod tests {
    use super::*;

    /// JSON of exactly this depth, with brackets, quotes and escapes in its strings.
    fn nested(depth: usize, random: &mut fastrand::Rng) -> String {
        let pieces = ["]", "}", "[", "{", "\\\"", "\\\\", "é", "plain words between the marks "];
        let mut text = || -> String {
            let length = random.usize(..4);
            let escapes = if random.u8(..16) == 0 { 0..8 } else { 0..4 };
            (0..length).map(|_| pieces[random.usize(escapes.clone())]).collect()
        };
        let opening: String = (1..depth).map(|_| format!("[[],\"{}\",", text())).collect();
        format!("{opening}[]{}", "]".repeat(depth - 1))
    }

    #[test]
    fn the_limit_is_exact_whatever_the_strings_hold() {
        for seed in 0..40 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let before = nested(random.usize(1..MAX_DEPTH), random);
            for (depth, expected) in [(MAX_DEPTH, false), (MAX_DEPTH + 1, true)] {
                let json = format!("[{before},{}]", nested(depth - 1, random));
                serde_json::from_str::<serde::de::IgnoredAny>(&json).unwrap();
                assert_eq!(too_deep(json.as_bytes()), expected, "seed {seed}, depth {depth}");
            }
        }
    }
}
