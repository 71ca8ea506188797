//! Reads `multipart/form-data`, and notes each irregularity that another parser might read
//! differently. The rules decide which of those to forgive.

mod parameters;

use memchr::{memchr, memmem};

use self::parameters::Disposition;
use crate::rule::Variable::{self, *};
use crate::settings::Settings;
use crate::store::Store;

/// Any of these makes `MULTIPART_STRICT_ERROR`.
const IRREGULARITIES: [Variable; 11] = [
    MultipartBoundaryQuoted,
    MultipartBoundaryWhitespace,
    MultipartDataAfter,
    MultipartDataBefore,
    MultipartFileLimitExceeded,
    MultipartHeaderFolding,
    MultipartInvalidHeaderFolding,
    MultipartInvalidPart,
    MultipartInvalidQuoting,
    MultipartLfLine,
    MultipartMissingSemicolon,
];
const MAX_HEADERS: usize = 100;
const MAX_HEADER_SIZE: usize = 4096;

/// The irregularities that were found.
#[derive(Default)]
struct Flags(Vec<Variable>);

struct Parser<'a> {
    store: &'a mut Store,
    flags: Flags,
    has_crlf: bool,
    files_left: usize,
    files_size: usize,
}

/// Returns the size of the body without its files.
pub(super) fn parse(body: &[u8], settings: &Settings, store: &mut Store) -> Result<usize, String> {
    let content_type =
        store.named(RequestHeaders, "content-type").next().unwrap_or_default().to_vec();
    let files_left = settings.upload_file_limit.unwrap_or(usize::MAX);
    let mut parser =
        Parser { store, flags: Flags::default(), has_crlf: false, files_left, files_size: 0 };
    let outcome = parameters::boundary(&content_type, &mut parser.flags)
        .and_then(|boundary| parser.parts(body, &[b"--", boundary].concat()));

    let Parser { store, flags, has_crlf, files_size, .. } = parser;
    let mut set = |variable, is_set: bool| store.set_number(variable, u8::from(is_set));
    for variable in IRREGULARITIES.into_iter().chain([MultipartUnmatchedBoundary]) {
        set(variable, flags.has(variable));
    }
    set(MultipartCrlfLfLines, has_crlf && flags.has(MultipartLfLine));
    set(MultipartStrictError, outcome.is_err() || IRREGULARITIES.iter().any(|it| flags.has(*it)));
    store.set_number(FilesCombinedSize, files_size);
    outcome.map(|()| body.len() - files_size)
}

impl Flags {
    fn raise(&mut self, flag: Variable) {
        if !self.has(flag) {
            self.0.push(flag);
        }
    }

    fn has(&self, flag: Variable) -> bool {
        self.0.contains(&flag)
    }
}

impl Parser<'_> {
    fn parts(&mut self, body: &[u8], delimiter: &[u8]) -> Result<(), String> {
        let mut part_start = None;
        for at in memmem::find_iter(body, delimiter) {
            if at > 0 && body[at - 1] != b'\n' {
                self.flags.raise(MultipartUnmatchedBoundary);
                continue;
            }
            let after = &body[at + delimiter.len()..];
            let is_final = after.starts_with(b"--");
            let after = if is_final { &after[2..] } else { after };
            let rest =
                if is_final && after.is_empty() { Some(after) } else { self.line_end(after) };
            let rest = rest.ok_or("Invalid boundary")?;
            match part_start.replace(body.len() - rest.len()) {
                Some(start) => self.part(&body[start..at])?,
                None if at > 0 => self.flags.raise(MultipartDataBefore),
                None => {}
            }
            if is_final {
                if !rest.is_empty() {
                    self.flags.raise(MultipartDataAfter);
                }
                return Ok(());
            }
        }
        // A body that was cut at the limit has no end, and what there is of it still counts.
        let start = part_start.ok_or("No boundaries found in payload")?;
        let _ = self.part(&body[start..]);
        Err("Final boundary missing".into())
    }

    /// What follows the line break that the text begins with.
    fn line_end<'t>(&mut self, text: &'t [u8]) -> Option<&'t [u8]> {
        match text {
            [b'\r', b'\n', rest @ ..] => {
                self.has_crlf = true;
                Some(rest)
            }
            [b'\n', rest @ ..] => {
                self.flags.raise(MultipartLfLine);
                Some(rest)
            }
            _ => None,
        }
    }

    /// Splits off a line's own break.
    fn without_line_end<'t>(&mut self, line: &'t [u8]) -> &'t [u8] {
        let Some(bare) = line.strip_suffix(b"\n") else { return line };
        let bare = bare.strip_suffix(b"\r").unwrap_or(bare);
        self.line_end(&line[bare.len()..]);
        bare
    }

    /// `part` ends with the line break before the next delimiter.
    fn part(&mut self, part: &[u8]) -> Result<(), String> {
        let (headers, content) = self.headers(part)?;
        if content.is_empty() {
            self.flags.raise(MultipartInvalidPart);
        }
        let content = self.without_line_end(content);
        let mut disposition = None;
        let mut problem = None;
        for (at, line) in headers.iter().enumerate() {
            let colon = memchr(b':', line).ok_or("Invalid part header (colon missing)")?;
            let (name, value) = line.split_at(colon + 1);
            let begins_alike = |other: &Vec<u8>| {
                other.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name))
            };
            if colon == 0 || !name.iter().all(u8::is_ascii_graphic) {
                problem = Some("Invalid part header (contains invalid character)");
            } else if headers[..at].iter().any(begins_alike) {
                problem = Some("Duplicate part header");
            } else if name.eq_ignore_ascii_case(b"content-disposition:") {
                disposition = Some(parameters::disposition(value, &mut self.flags)?);
            }
        }
        let Disposition { name, filename } =
            disposition.ok_or(problem.unwrap_or("Part missing Content-Disposition header"))?;
        for line in &headers {
            self.store.add_field(MultipartPartHeaders, &name, line)?;
        }
        self.store.add(MultipartName, &name, &name);
        if filename.is_empty() {
            self.store.add_argument(ArgsPost, &name, content)?;
        } else {
            self.add_file(&name, &filename, content.len())?;
        }
        problem.map_or(Ok(()), |problem| Err(problem.into()))
    }

    /// The lines of a part's head with their continuations joined, and what follows the head.
    fn headers<'t>(&mut self, part: &'t [u8]) -> Result<(Vec<Vec<u8>>, &'t [u8]), String> {
        let mut headers: Vec<Vec<u8>> = Vec::new();
        let mut rest = part;
        loop {
            let end = memchr(b'\n', rest).ok_or("Part has no end of its headers")?;
            let line = self.without_line_end(&rest[..=end]);
            rest = &rest[end + 1..];
            match (line.first(), headers.last_mut()) {
                (None, _) => return Ok((headers, rest)),
                _ if line.contains(&0) => return Err("Nul byte in part headers".into()),
                (Some(first @ (b' ' | b'\t'..=b'\r')), last) => {
                    self.flags.raise(MultipartHeaderFolding);
                    if !matches!(first, b' ' | b'\t') {
                        self.flags.raise(MultipartInvalidHeaderFolding);
                    }
                    let last = last.ok_or("Invalid part header (folding error)")?;
                    last.push(b' ');
                    last.extend_from_slice(line.trim_ascii_start());
                }
                _ => headers.push(line.to_vec()),
            }
            if headers.len() > MAX_HEADERS
                || headers.last().is_some_and(|it| it.len() > MAX_HEADER_SIZE)
            {
                return Err("Part headers too long".into());
            }
        }
    }

    fn add_file(&mut self, name: &[u8], filename: &[u8], size: usize) -> Result<(), String> {
        match self.files_left.checked_sub(1) {
            Some(left) => self.files_left = left,
            None => self.flags.raise(MultipartFileLimitExceeded),
        }
        self.files_size += size;
        self.store.add_field(Files, name, filename)?;
        self.store.add(MultipartFilename, filename, filename);
        self.store.add(FilesSizes, name, size.to_string().as_bytes());
        Ok(())
    }
}
