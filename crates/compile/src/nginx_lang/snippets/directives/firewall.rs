//! The `modsecurity` directives.

use std::sync::Arc;

use narthex_waf::{Block, Fault};

use super::Place::{self, *};
use super::{BlockReader, Call, Declaration, DirectiveError, DirectiveResult};
use crate::nginx_lang::modsecurity::{Rules, is_out_of_sight};
use crate::nginx_lang::values::OnOff;

const PLACES: &[Place] = &[Http, Server, Location];
/// The directives of one snippet load no more rules once theirs take this much memory.
const MAX_SIZE: usize = 16 << 20;

pub(super) const DECLARATIONS: &[Declaration] = &[
    // Requests to an auth server are never inspected, so there it changes nothing.
    Declaration("modsecurity", &[Http, Server, Location, Auth], 1..=1, |call| {
        let OnOff(is_on) = call.value()?;
        call.block.scope.firewall.is_on = Some(is_on);
        Ok(())
    }),
    Declaration("modsecurity_rules", PLACES, 1..=1, rules),
    Declaration("modsecurity_rules_file", PLACES, 1..=1, rules),
    Declaration("modsecurity_transaction_id", PLACES, 1..=1, |call| {
        let id = call.template(call.argument(0)).map_err(DirectiveError::forgiven)?;
        call.block.scope.firewall.transaction_id = Some(id);
        Ok(())
    }),
];

fn rules(call: &mut Call) -> DirectiveResult {
    let reader = &call.reader;
    let block = reader.rules(call.name, call.argument(0))?;
    let may_block = reader.may_block_with(&block);
    let is_waived = (reader.is_waived)(call.name);
    let rules = Rules::new(block.clone(), call.by(), is_waived, reader.options);
    call.block.scope.firewall.rules.push(rules);
    let mut faults = block.faults().iter();
    let Some(Fault { line, problem, .. }) =
        faults.find(|it| !is_out_of_sight(it, call.reader.options))
    else {
        return Ok(());
    };
    let why = format!("of line {line} of its rules ({problem})");
    if may_block && !is_waived {
        return Err(why.into());
    }
    Err(DirectiveError::partial(&format!("{why}. Wherever the engine is on, that refuses traffic")))
}

impl BlockReader<'_> {
    /// Whether leaving out such a directive could let in what would be blocked.
    pub(super) fn rules_guard(&self, name: &str, argument: &str) -> bool {
        self.rules(name, argument)
            .map_or(true, |block| block.may_tighten() && self.may_block_with(&block))
    }

    fn may_block_with(&self, block: &Arc<Block>) -> bool {
        let inherited = self.firewall.rules.iter().map(|rules| rules.block.clone());
        let blocks = Vec::from_iter([block.clone()].into_iter().chain(inherited));
        self.options.rule_library.rule_set(&blocks).may_block()
    }

    fn rules(&self, name: &str, argument: &str) -> DirectiveResult<Arc<Block>> {
        let mut loaded = self.loaded_rules.borrow_mut();
        if loaded.iter().map(|block| block.size()).sum::<usize>() > MAX_SIZE {
            return Err(
                format!("this snippet's rules take more than {} MiB", MAX_SIZE >> 20).into()
            );
        }
        let library = &self.options.rule_library;
        let is_file = name == "modsecurity_rules_file";
        let block = if is_file { library.file(argument) } else { library.snippet(argument) };
        if !loaded.iter().any(|other| Arc::ptr_eq(other, &block)) {
            loaded.push(block.clone());
        }
        Ok(block)
    }
}
