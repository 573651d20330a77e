//! Compares what a page shows with the whole text that it was taken from.

/// A line of a page that stands for any number of lines.
pub const GAP: &str = "...";

/// Whether `shown` is all of `whole`, but for its gaps. Blank lines and the width of spaces do not count.
pub fn shows(shown: &str, whole: &str) -> bool {
    matches(&lines(shown), &lines(whole))
}

/// The same, but `shown` may start and end anywhere.
pub fn is_part_of(shown: &str, whole: &str) -> bool {
    shows(&format!("{GAP}\n{shown}\n{GAP}"), whole)
}

fn lines(text: &str) -> Vec<Vec<&str>> {
    let words = text.lines().map(|line| line.split_whitespace().collect());
    words.filter(|line: &Vec<_>| !line.is_empty()).collect()
}

fn matches(shown: &[Vec<&str>], whole: &[Vec<&str>]) -> bool {
    let pieces: Vec<_> = shown.split(|line| line == &[GAP]).collect();
    let [first, middle @ .., last] = &pieces[..] else {
        return shown == whole;
    };
    let Some(mut rest) = whole.strip_prefix(*first) else {
        return false;
    };
    for piece in middle {
        let Some(start) = (0..=rest.len()).find(|&at| rest[at..].starts_with(piece)) else {
            return false;
        };
        rest = &rest[start + piece.len()..];
    }
    rest.ends_with(last)
}
