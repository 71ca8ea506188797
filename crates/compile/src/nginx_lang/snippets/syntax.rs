//! nginx's configuration syntax: words, quotes, comments and blocks.

use std::iter::Peekable;
use std::str::Chars;

use narthex_model::Position;

const MAX_SNIPPET: usize = 256 << 10;
const MAX_NESTING: usize = 8;

#[derive(Debug, PartialEq)]
pub(crate) struct Directive {
    pub(crate) at: Position,
    pub(crate) name: String,
    pub(crate) arguments: Vec<String>,
    /// A block of Lua is an empty one here, and its text is the last argument.
    pub(crate) block: Option<Vec<Directive>>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct SyntaxError {
    pub(crate) at: Position,
    pub(crate) problem: String,
    pub(crate) fix: &'static str,
}

struct Parser<'a> {
    text: &'a str,
    rest: Peekable<Chars<'a>>,
    /// Where `rest` begins in the text.
    offset: usize,
    at: Position,
}

pub(crate) fn parse(text: &str) -> Result<Vec<Directive>, SyntaxError> {
    if text.len() > MAX_SNIPPET {
        let problem = format!("it is longer than {} KiB", MAX_SNIPPET >> 10);
        return Err(SyntaxError::new(Position::START, problem, "Shorten it"));
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let rest = text.chars().peekable();
    Parser { text: &text, rest, offset: 0, at: Position::START }.block(None, 0)
}

impl Parser<'_> {
    /// Reads up to the `}` for the brace at `opened`, or without one, to the end.
    fn block(
        &mut self,
        opened: Option<Position>,
        depth: usize,
    ) -> Result<Vec<Directive>, SyntaxError> {
        let mut directives = Vec::new();
        loop {
            match (self.skip_blanks(), opened) {
                (None, None) => return Ok(directives),
                (None, Some(opened)) => return Err(SyntaxError::unclosed(opened, '{')),
                (Some('}'), Some(_)) => {
                    self.next();
                    return Ok(directives);
                }
                (Some(c @ (';' | '{' | '}')), _) => {
                    return Err(SyntaxError::new(
                        self.at,
                        format!("this {c} belongs to nothing"),
                        "Remove it",
                    ));
                }
                (Some(_), _) => directives.push(self.directive(depth)?),
            }
        }
    }

    fn directive(&mut self, depth: usize) -> Result<Directive, SyntaxError> {
        let at = self.at;
        let name = self.word()?;
        let mut arguments = Vec::new();
        let block = loop {
            let next = self.skip_blanks();
            let here = self.at;
            match next {
                None | Some('}') => {
                    return Err(SyntaxError::new(
                        at,
                        format!("{name:.40} has no end"),
                        "End it with a semicolon",
                    ));
                }
                Some(';') => {
                    self.next();
                    break None;
                }
                Some('{') if depth == MAX_NESTING => {
                    return Err(SyntaxError::new(
                        here,
                        format!("blocks are nested more than {MAX_NESTING} deep"),
                        "Flatten them",
                    ));
                }
                Some('{') if name.ends_with("_by_lua_block") => {
                    let start = self.offset;
                    self.skip_lua(here)?;
                    arguments.push(self.text[start..self.offset].into());
                    break Some(Vec::new());
                }
                Some('{') => {
                    self.next();
                    break Some(self.block(Some(here), depth + 1)?);
                }
                Some(_) => arguments.push(self.word()?),
            }
        };
        Ok(Directive { at, name, arguments, block })
    }

    fn word(&mut self) -> Result<String, SyntaxError> {
        let start = self.at;
        let mut word = String::new();
        let Some(quote) = self.next_if(|c| matches!(c, '"' | '\'')) else {
            // The brace of `${name}` opens no block.
            while let Some(c) =
                self.next_if(|c| !is_blank(c) && c != ';' && (c != '{' || word.ends_with('$')))
            {
                self.push(c, &mut word);
            }
            return Ok(word);
        };
        while self.next_if(|c| c == quote).is_none() {
            let c = self.next().ok_or(SyntaxError::unclosed(start, quote))?;
            self.push(c, &mut word);
        }
        match self.rest.peek() {
            Some(&c) if !is_blank(c) && !matches!(c, ';' | '{' | ')') => Err(SyntaxError::new(
                self.at,
                format!("{c:?} follows a closing quote"),
                "Put a space or a semicolon before it",
            )),
            _ => Ok(word),
        }
    }

    /// An escape that nginx does not know keeps its backslash, which is how patterns get theirs.
    fn push(&mut self, c: char, word: &mut String) {
        let escaped = if c == '\\' { self.next() } else { None };
        match escaped {
            None => word.push(c),
            Some(escaped @ ('"' | '\'' | '\\')) => word.push(escaped),
            Some('t') => word.push('\t'),
            Some('r') => word.push('\r'),
            Some('n') => word.push('\n'),
            Some(other) => word.extend([c, other]),
        }
    }

    /// Skips blanks and comments. Returns the next character, and leaves it unread.
    fn skip_blanks(&mut self) -> Option<char> {
        while let Some(c) = self.next_if(|c| is_blank(c) || c == '#') {
            if c == '#' {
                self.skip_line();
            }
        }
        self.rest.peek().copied()
    }

    fn skip_line(&mut self) {
        while self.next_if(|c| c != '\n').is_some() {}
    }

    /// Skips from the opening brace to the closing one, past any in Lua's strings and comments.
    fn skip_lua(&mut self, opened: Position) -> Result<(), SyntaxError> {
        let unclosed = || SyntaxError::unclosed(opened, '{');
        let mut depth = 0usize;
        loop {
            match self.next().ok_or_else(unclosed)? {
                '{' => depth += 1,
                '}' if depth <= 1 => return Ok(()),
                '}' => depth -= 1,
                '-' if self.next_if(|c| c == '-').is_some() && self.rest.peek() != Some(&'[') => {
                    self.skip_line()
                }
                '[' if self.next_if(|c| c == '[').is_some() => {
                    while self.next().ok_or_else(unclosed)? != ']'
                        || self.next_if(|c| c == ']').is_none()
                    {}
                }
                quote @ ('"' | '\'') => {
                    while self.next_if(|c| c == quote).is_none() {
                        self.next_if(|c| c == '\\');
                        self.next().ok_or_else(unclosed)?;
                    }
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Option<char> {
        self.next_if(|_| true)
    }

    fn next_if(&mut self, wanted: impl FnOnce(char) -> bool) -> Option<char> {
        let c = self.rest.next_if(|&c| wanted(c))?;
        self.offset += c.len_utf8();
        let Position { line, column } = self.at;
        self.at = if c == '\n' {
            Position { line: line + 1, column: 1 }
        } else {
            Position { line, column: column + 1 }
        };
        Some(c)
    }
}

fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n')
}

impl SyntaxError {
    fn new(at: Position, problem: String, fix: &'static str) -> Self {
        Self { at, problem, fix }
    }

    fn unclosed(at: Position, opener: char) -> Self {
        Self::new(at, format!("this {opener} is never closed"), "Close it")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(directives: &[Directive]) -> String {
        let show = |directive: &Directive| {
            let block = directive
                .block
                .as_deref()
                .map_or(";".into(), |block| format!("{{{}}}", outline(block)));
            format!("{}|{}{block}", directive.name, directive.arguments.join("|"))
        };
        directives.iter().map(show).collect()
    }

    #[test]
    fn words_end_where_nginx_ends_them() {
        for (text, wanted) in [
            ("\u{feff}a b#c; # d;\r\n e 'f\r\ng';", "a|b#c;e|f\ng;"),
            (r#"a "b;{\"\n" '\.\\' c\;d e}f;"#, "a|b;{\"\n|\\.\\|c\\;d|e}f;"),
            ("if ($a = \"b\"){set $c ${d}e;}", "if|($a|=|b|){set|$c|${d}e;}"),
            (
                "a_by_lua_block { x = {'}'} -- it's }\n y = [[}]] } b;",
                "a_by_lua_block|{ x = {'}'} -- it's }\n y = [[}]] }{}b|;",
            ),
        ] {
            assert_eq!(outline(&parse(text).unwrap()), wanted);
        }
    }

    #[test]
    fn an_error_names_its_place() {
        for (text, wanted) in [
            ("a;\n  deny all", "line 2, column 3: deny has no end"),
            ("a { b }", "line 1, column 5: b has no end"),
            ("a; } location / {", "line 1, column 4: this } belongs to nothing"),
            ("a {\n b;", "line 1, column 3: this { is never closed"),
            ("é 'b;", "line 1, column 3: this ' is never closed"),
            ("a 'b'c;", "line 1, column 6: 'c' follows a closing quote"),
            (&"a{".repeat(100_000), "line 1, column 18: blocks are nested more than 8 deep"),
            (&"a;".repeat(200_000), "line 1, column 1: it is longer than 256 KiB"),
        ] {
            let error = parse(text).unwrap_err();
            assert_eq!(format!("{}: {}", error.at, error.problem), wanted);
        }
    }
}
