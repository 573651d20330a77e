//! Reads a Markdown page into the parts that can be checked.

use anyhow::{Context, Result};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use std::{
    fs,
    path::{Path, PathBuf},
};

pub struct Page {
    pub path: PathBuf,
    pub blocks: Vec<CodeBlock>,
    /// Where links and images point.
    pub links: Vec<Located>,
    /// Code inside a sentence or a table.
    pub spans: Vec<Located>,
    /// What may follow `#` in a link to this page.
    pub anchors: Vec<String>,
}

pub struct Located {
    pub line: usize,
    pub text: String,
}

pub struct CodeBlock {
    pub line: usize,
    /// The word after the opening fence. It is empty if there is none.
    pub language: String,
    pub text: String,
    /// Each `<!-- KEY: VALUE -->` right before the block.
    pub comments: Vec<(String, String)>,
}

impl CodeBlock {
    pub fn comment(&self, key: &str) -> Option<&str> {
        let found = self.comments.iter().find(|(name, _)| name == key);
        found.map(|(_, value)| value.as_str())
    }
}

impl Page {
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let source = fs::read_to_string(path).with_context(|| path.display().to_string())?;
        let mut page = Self {
            path: path.to_owned(),
            blocks: Vec::new(),
            links: Vec::new(),
            spans: Vec::new(),
            anchors: Vec::new(),
        };
        let mut comments = Vec::new();
        // The text of the heading or the code block that is being read.
        let mut text = String::new();
        for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            let line = source[..range.start].matches('\n').count() + 1;
            match event {
                Event::Start(Tag::HtmlBlock) => comments.extend(keyed_comment(&source[range])),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    page.blocks.push(CodeBlock {
                        line,
                        language: match kind {
                            CodeBlockKind::Fenced(language) => language.to_string(),
                            CodeBlockKind::Indented => String::new(),
                        },
                        text: String::new(),
                        comments: std::mem::take(&mut comments),
                    });
                }
                Event::End(TagEnd::CodeBlock) => {
                    let block = page.blocks.last_mut().expect("it has started");
                    block.text = std::mem::take(&mut text);
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    let text = dest_url.to_string();
                    page.links.push(Located { line, text });
                }
                Event::Start(_) => {
                    comments.clear();
                    text.clear();
                }
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::Text(part) => text += &part,
                Event::Code(code) => {
                    text += &code;
                    let text = code.to_string();
                    page.spans.push(Located { line, text });
                }
                _ => {}
            }
        }
        Ok(page)
    }
}

fn keyed_comment(html: &str) -> Option<(String, String)> {
    let inside = html.trim().strip_prefix("<!--")?.strip_suffix("-->")?;
    let (key, value) = inside.split_once(':')?;
    Some((key.trim().to_owned(), value.trim().to_owned()))
}

/// GitHub's name for a heading.
fn anchor(heading: &str) -> String {
    let words = heading.to_lowercase().replace(' ', "-");
    words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
}
