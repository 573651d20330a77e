//! Takes the assembler's comments out of a metadata block.

pub struct Yaml {
    /// Line for line what the block has.
    pub text: String,
    /// The bytes that were taken off the start of each line.
    pub indent: usize,
}

/// The block may be indented as a whole, even with tabs, which YAML would not allow.
pub fn yaml_of(block: &str) -> Yaml {
    let mut in_comment = false;
    let is_marker = |line: &str| matches!(line.trim(), "" | "---" | "...");
    let lines: Vec<_> = block
        .lines()
        .map(|line| without_comments(line, &mut in_comment))
        .collect();
    let indent_of = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let indents = lines
        .iter()
        .filter(|line| !is_marker(line))
        .map(|line| indent_of(line));
    let indent = indents.min().unwrap_or(0);
    let mut text = String::with_capacity(block.len());
    for line in &lines {
        let line = if is_marker(line) {
            line.trim()
        } else {
            &line[indent..]
        };
        let (margin, content) = line.split_at(indent_of(line));
        for byte in margin.bytes() {
            text.push_str(if byte == b'\t' { "    " } else { " " });
        }
        text.push_str(content);
        text.push('\n');
    }
    Yaml { text, indent }
}

fn without_comments<'a>(line: &'a str, in_comment: &mut bool) -> std::borrow::Cow<'a, str> {
    if !*in_comment && memchr::memchr2(b';', b'/', line.as_bytes()).is_none() {
        return line.into();
    }
    let (mut kept, mut quote) = (String::new(), None);
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        let starts_value = || kept.ends_with([' ', '\t', '[', '{', ',', '\'']) || kept.is_empty();
        match (character, characters.peek(), quote) {
            ('*', Some('/'), _) | ('/', Some('*'), None) if *in_comment == (character == '*') => {
                *in_comment = !*in_comment;
                characters.next();
                kept.push_str("  ");
                continue;
            }
            _ if *in_comment => {
                kept.push(' ');
                continue;
            }
            (';', _, None) | ('/', Some('/'), None) => break,
            ('\\', _, Some('"')) => {
                kept.push('\\');
                kept.extend(characters.next());
                continue;
            }
            ('"' | '\'', _, None) if starts_value() => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ => {}
        }
        kept.push(character);
    }
    kept.into()
}
