//! The variables that rules look at.

use std::sync::Arc;

use crate::byte_set::ByteSet;
use crate::pattern::{Exhausted, Pattern};

macro_rules! variables {
    (
        collections { $($collection:ident = $collection_name:literal,)* }
        single { $($single:ident = $single_name:literal,)* }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Variable {
            $($collection,)*
            $($single,)*
        }

        impl Variable {
            pub(crate) const ALL: &[Self] = &[$(Self::$collection,)* $(Self::$single,)*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$collection => $collection_name,)*
                    $(Self::$single => $single_name,)*
                }
            }

            /// Whether its values have names.
            pub(crate) fn is_collection(self) -> bool {
                matches!(self, $(Self::$collection)|*)
            }
        }
    };
}

variables! {
    collections {
        Args = "ARGS",
        ArgsNames = "ARGS_NAMES",
        ArgsGet = "ARGS_GET",
        ArgsGetNames = "ARGS_GET_NAMES",
        ArgsPost = "ARGS_POST",
        ArgsPostNames = "ARGS_POST_NAMES",
        Files = "FILES",
        FilesNames = "FILES_NAMES",
        FilesSizes = "FILES_SIZES",
        MatchedVars = "MATCHED_VARS",
        MatchedVarsNames = "MATCHED_VARS_NAMES",
        MultipartFilename = "MULTIPART_FILENAME",
        MultipartName = "MULTIPART_NAME",
        MultipartPartHeaders = "MULTIPART_PART_HEADERS",
        RequestCookies = "REQUEST_COOKIES",
        RequestCookiesNames = "REQUEST_COOKIES_NAMES",
        RequestHeaders = "REQUEST_HEADERS",
        RequestHeadersNames = "REQUEST_HEADERS_NAMES",
        ResponseHeaders = "RESPONSE_HEADERS",
        ResponseHeadersNames = "RESPONSE_HEADERS_NAMES",
        Tx = "TX",
        Xml = "XML",
    }
    single {
        ArgsCombinedSize = "ARGS_COMBINED_SIZE",
        AuthType = "AUTH_TYPE",
        FilesCombinedSize = "FILES_COMBINED_SIZE",
        HighestSeverity = "HIGHEST_SEVERITY",
        InboundDataError = "INBOUND_DATA_ERROR",
        MatchedVar = "MATCHED_VAR",
        MatchedVarName = "MATCHED_VAR_NAME",
        MultipartBoundaryQuoted = "MULTIPART_BOUNDARY_QUOTED",
        MultipartBoundaryWhitespace = "MULTIPART_BOUNDARY_WHITESPACE",
        MultipartCrlfLfLines = "MULTIPART_CRLF_LF_LINES",
        MultipartDataAfter = "MULTIPART_DATA_AFTER",
        MultipartDataBefore = "MULTIPART_DATA_BEFORE",
        MultipartFileLimitExceeded = "MULTIPART_FILE_LIMIT_EXCEEDED",
        MultipartHeaderFolding = "MULTIPART_HEADER_FOLDING",
        MultipartInvalidHeaderFolding = "MULTIPART_INVALID_HEADER_FOLDING",
        MultipartInvalidPart = "MULTIPART_INVALID_PART",
        MultipartInvalidQuoting = "MULTIPART_INVALID_QUOTING",
        MultipartLfLine = "MULTIPART_LF_LINE",
        MultipartMissingSemicolon = "MULTIPART_MISSING_SEMICOLON",
        MultipartStrictError = "MULTIPART_STRICT_ERROR",
        MultipartUnmatchedBoundary = "MULTIPART_UNMATCHED_BOUNDARY",
        OutboundDataError = "OUTBOUND_DATA_ERROR",
        QueryString = "QUERY_STRING",
        RemoteAddr = "REMOTE_ADDR",
        RemotePort = "REMOTE_PORT",
        RemoteUser = "REMOTE_USER",
        ReqbodyError = "REQBODY_ERROR",
        ReqbodyErrorMsg = "REQBODY_ERROR_MSG",
        ReqbodyProcessor = "REQBODY_PROCESSOR",
        ReqbodyProcessorError = "REQBODY_PROCESSOR_ERROR",
        ReqbodyProcessorErrorMsg = "REQBODY_PROCESSOR_ERROR_MSG",
        RequestBasename = "REQUEST_BASENAME",
        RequestBody = "REQUEST_BODY",
        RequestBodyLength = "REQUEST_BODY_LENGTH",
        RequestFilename = "REQUEST_FILENAME",
        RequestLine = "REQUEST_LINE",
        RequestMethod = "REQUEST_METHOD",
        RequestProtocol = "REQUEST_PROTOCOL",
        RequestUri = "REQUEST_URI",
        RequestUriRaw = "REQUEST_URI_RAW",
        ResponseBody = "RESPONSE_BODY",
        ResponseContentLength = "RESPONSE_CONTENT_LENGTH",
        ResponseContentType = "RESPONSE_CONTENT_TYPE",
        ResponseStatus = "RESPONSE_STATUS",
        ServerAddr = "SERVER_ADDR",
        ServerName = "SERVER_NAME",
        ServerPort = "SERVER_PORT",
        Time = "TIME",
        TimeDay = "TIME_DAY",
        TimeEpoch = "TIME_EPOCH",
        TimeHour = "TIME_HOUR",
        TimeMin = "TIME_MIN",
        TimeMon = "TIME_MON",
        TimeSec = "TIME_SEC",
        TimeWday = "TIME_WDAY",
        TimeYear = "TIME_YEAR",
        UniqueId = "UNIQUE_ID",
        UrlencodedError = "URLENCODED_ERROR",
    }
}

const ALIASES: [(&str, Variable); 4] = [
    ("MULTIPART_SEMICOLON_MISSING", Variable::MultipartMissingSemicolon),
    ("PATH_INFO", Variable::RequestFilename),
    ("REMOTE_HOST", Variable::RemoteAddr),
    ("STATUS", Variable::ResponseStatus),
];

/// A variable, or some values of a collection.
#[derive(Clone)]
pub(crate) struct Selection {
    pub(crate) variable: Variable,
    pub(crate) key: Key,
}

/// Names are compared without regard to letter case.
#[derive(Clone)]
pub(crate) enum Key {
    Any,
    /// In lower case.
    Name(Box<[u8]>),
    Pattern(Arc<Pattern>),
}

#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) selection: Selection,
    /// `&`: the operator sees how many values there are.
    pub(crate) counts: bool,
}

/// A list such as `ARGS|!ARGS:password`.
#[derive(Clone, Default)]
pub(crate) struct Targets {
    pub(crate) included: Vec<Target>,
    pub(crate) excluded: Vec<Selection>,
}

impl Variable {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let own = Self::ALL.iter().map(|variable| (variable.name(), *variable));
        own.chain(ALIASES).find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|found| found.1)
    }

    /// The collection whose names are this one's values.
    pub(crate) fn names_of(self) -> Option<Self> {
        match self {
            Self::ArgsNames => Some(Self::Args),
            Self::ArgsGetNames => Some(Self::ArgsGet),
            Self::ArgsPostNames => Some(Self::ArgsPost),
            Self::FilesNames => Some(Self::Files),
            Self::MatchedVarsNames => Some(Self::MatchedVars),
            Self::RequestCookiesNames => Some(Self::RequestCookies),
            Self::RequestHeadersNames => Some(Self::RequestHeaders),
            Self::ResponseHeadersNames => Some(Self::ResponseHeaders),
            _ => None,
        }
    }

    /// Whether it tells what earlier links or rules have matched.
    pub(crate) fn is_about_matches(self) -> bool {
        use Variable::{MatchedVar, MatchedVarName, MatchedVars, MatchedVarsNames};
        matches!(self, MatchedVar | MatchedVarName | MatchedVars | MatchedVarsNames)
    }

    pub(crate) fn is_about_time(self) -> bool {
        (Self::Time..=Self::TimeYear).contains(&self)
    }
}

impl Key {
    #[inline]
    pub(crate) fn takes(&self, name: &[u8], bytes: &ByteSet) -> Result<bool, Exhausted> {
        match self {
            Self::Any => Ok(true),
            Self::Name(own) => Ok(own.eq_ignore_ascii_case(name)),
            Self::Pattern(pattern) => pattern.matches(name, bytes),
        }
    }

    pub(crate) fn backtracks(&self) -> bool {
        matches!(self, Self::Pattern(pattern) if pattern.backtracks())
    }
}

impl Targets {
    pub(crate) fn backtrack(&self) -> bool {
        let included = self.included.iter().map(|target| &target.selection);
        included.chain(&self.excluded).any(|selection| selection.key.backtracks())
    }
}
