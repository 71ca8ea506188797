//! Splits text into directives and their arguments.

use std::mem::take;

pub(super) struct Directive {
    pub(super) line: u32,
    pub(super) name: String,
    pub(super) arguments: Vec<String>,
    /// Its last argument has a quote that nothing closes.
    pub(super) is_unclosed: bool,
}

struct Word {
    text: String,
    is_quoted: bool,
    is_unclosed: bool,
}

struct Scanner<'a> {
    rest: &'a str,
    line: u32,
}

pub(super) fn directives(text: &str) -> Vec<Directive> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut scanner = Scanner { rest: &text, line: 1 };
    let mut directives: Vec<Directive> = Vec::new();
    loop {
        let begins_line = scanner.skip_blanks();
        let line = scanner.line;
        let Some(Word { text, is_quoted, is_unclosed }) = scanner.word() else { return directives };
        // YAML's folding puts several directives on one line, and libmodsecurity takes them.
        let is_name = begins_line || (!is_quoted && looks_like_directive(&text));
        match directives.last_mut() {
            Some(last) if !is_name || (last.arguments.is_empty() && !begins_line) => {
                last.arguments.push(text);
                last.is_unclosed = is_unclosed;
            }
            _ => {
                directives.push(Directive { line, name: text, arguments: Vec::new(), is_unclosed })
            }
        }
    }
}

fn looks_like_directive(word: &str) -> bool {
    let is_sec = word.strip_prefix("Sec").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    word.eq_ignore_ascii_case("include") || (is_sec && word.chars().all(char::is_alphanumeric))
}

/// What follows a backslash that ends its line.
fn after_continuation(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('\\')?.trim_start_matches([' ', '\t']);
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('\n') }
}

impl Scanner<'_> {
    /// Returns whether a line has ended on the way.
    fn skip_blanks(&mut self) -> bool {
        let mut has_line_ended = false;
        loop {
            self.rest = self.rest.trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
            if let Some(rest) = after_continuation(self.rest) {
                self.rest = rest;
            } else if let Some(rest) = self.rest.strip_prefix('\n') {
                self.rest = rest;
                has_line_ended = true;
            } else if let Some(comment) = self.rest.strip_prefix('#') {
                self.skip_comment(comment.trim_start_matches([' ', '\t']));
                continue;
            } else {
                return has_line_ended;
            }
            self.line += 1;
        }
    }

    /// A rule that is commented out takes its continued lines with it.
    fn skip_comment(&mut self, comment: &str) {
        let is_rule = comment.starts_with("SecRule") || comment.starts_with("SecAction");
        while let Some((line, rest)) = self.rest.split_once('\n') {
            if !is_rule || !line.trim_end().ends_with('\\') {
                self.rest = &self.rest[line.len()..];
                return;
            }
            self.rest = rest;
            self.line += 1;
        }
        self.rest = "";
    }

    fn word(&mut self) -> Option<Word> {
        let quote = self.rest.chars().next()?;
        if quote == '"' || quote == '\'' {
            self.rest = &self.rest[1..];
            return Some(self.quoted(quote));
        }
        let is_end = |&(at, c): &(usize, char)| {
            c.is_whitespace() || after_continuation(&self.rest[at..]).is_some()
        };
        let end = self.rest.char_indices().find(is_end).map_or(self.rest.len(), |(at, _)| at);
        let (text, rest) = self.rest.split_at(end);
        self.rest = rest;
        Some(Word { text: text.to_owned(), is_quoted: false, is_unclosed: false })
    }

    fn quoted(&mut self, quote: char) -> Word {
        let mut text = String::new();
        let mut is_escaped = false;
        loop {
            if !is_escaped && let Some(rest) = after_continuation(self.rest) {
                self.rest = rest.trim_start_matches([' ', '\t']);
                self.line += 1;
                continue;
            }
            // A quote that is never closed must not hide the directives after it.
            let next_line = self.rest.strip_prefix('\n').map(str::split_whitespace);
            let is_cut_off =
                next_line.and_then(|mut words| words.next()).is_some_and(looks_like_directive);
            let next = if is_cut_off { None } else { self.rest.chars().next() };
            let Some(next) = next else { return Word { text, is_quoted: true, is_unclosed: true } };
            self.rest = &self.rest[next.len_utf8()..];
            self.line += u32::from(next == '\n');
            let was_escaped = take(&mut is_escaped);
            if next == quote && !was_escaped {
                return Word { text, is_quoted: true, is_unclosed: false };
            }
            if next == quote {
                text.pop();
            }
            is_escaped = next == '\\' && !was_escaped;
            text.push(next);
        }
    }
}
