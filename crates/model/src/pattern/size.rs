//! What a pattern will cost, from its syntax alone. The engines tell only after compiling, if at all.

use fancy_regex::Expr;

/// What the smallest automaton takes.
const AUTOMATON_BYTES: usize = 5 << 10;
const STATE_BYTES: usize = 100;
/// A class of many ranges takes as much as several states.
const CLASS_LENGTH_PER_STATE: usize = 5;
/// A pattern with groups also gets a table, with a row for each state.
const TABLE_ROW_BYTES: usize = 256;
/// A match keeps the bounds of each group for each state.
const GROUP_BYTES: usize = 32;

const MIN_CACHE_BYTES: usize = 8 << 10;
const MAX_CACHE_BYTES: usize = 1 << 20;
const CACHE_BYTES_PER_STATE: usize = 256;

/// Each call of a group is written out in full, and recursive calls multiply.
const MAX_INSTRUCTIONS_WITH_CALLS: usize = 256;

#[derive(Default)]
pub(super) struct Size {
    /// With counted repeats written out.
    states: usize,
    groups: usize,
    /// The classes and alternations, each of which can be an automaton of its own.
    parts: usize,
    backtracks: bool,
    calls_groups: bool,
}

impl Size {
    pub(super) fn of(source: &str) -> Self {
        let mut size = Self::default();
        // Compiling reports what does not parse.
        if let Ok(tree) = Expr::parse_tree(source) {
            size.states = size.visit(&tree.expr);
        }
        size
    }

    pub(super) fn bytes(&self) -> usize {
        let table_row = if self.groups > 0 { TABLE_ROW_BYTES } else { 0 };
        let state = STATE_BYTES + table_row + GROUP_BYTES * self.groups;
        let once =
            self.states.saturating_mul(state).saturating_add(AUTOMATON_BYTES * self.automata());
        if self.calls_groups { once.saturating_mul(MAX_INSTRUCTIONS_WITH_CALLS) } else { once }
    }

    /// Each worker keeps a cache for each automaton, and clients decide how full it gets. The
    /// engine's own limit is 2 MiB however small the pattern is.
    pub(super) fn cache_capacity(&self) -> usize {
        let wanted = (self.states / self.automata()).saturating_mul(CACHE_BYTES_PER_STATE);
        wanted.saturating_add(MIN_CACHE_BYTES).min(MAX_CACHE_BYTES)
    }

    pub(super) fn max_instructions(&self) -> usize {
        if self.calls_groups { MAX_INSTRUCTIONS_WITH_CALLS } else { usize::MAX }
    }

    fn automata(&self) -> usize {
        if self.backtracks { self.parts + 1 } else { 1 }
    }

    /// Returns the states of `expr`. The parser limits how deep this goes.
    fn visit(&mut self, expr: &Expr) -> usize {
        let inner =
            expr.children_iter().fold(0usize, |sum, child| sum.saturating_add(self.visit(child)));
        let own = match expr {
            Expr::Empty | Expr::Concat(_) => 0,
            Expr::Literal { val, .. } => val.len(),
            Expr::LiteralBytes { bytes } => bytes.len(),
            Expr::Assertion(_) => 1,
            Expr::Delegate { inner: class, .. } => {
                self.parts += 1;
                1 + class.len() / CLASS_LENGTH_PER_STATE
            }
            Expr::Any { .. } | Expr::Alt(_) => {
                self.parts += 1;
                1
            }
            Expr::Group(_) => {
                self.groups += 1;
                2
            }
            Expr::Repeat { lo, hi, .. } => {
                let copies = if *hi == usize::MAX { *lo } else { *hi };
                return inner.saturating_add(1).saturating_mul(copies.max(1));
            }
            other => {
                self.parts += 1;
                self.backtracks = true;
                self.calls_groups |= matches!(other, Expr::SubroutineCall(_));
                1
            }
        };
        inner.saturating_add(own)
    }
}
