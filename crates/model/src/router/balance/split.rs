//! Chooses among weighted shares.

use crate::{Exchange, Share, Split};

impl Split {
    /// `None` if every weight is zero.
    pub(crate) fn choose(&self, exchange: &mut Exchange) -> Option<&Share> {
        let at_random = || by_weight(&self.shares, |share| share.weight, exchange.world.random());
        let Some(cookie) = &self.cookie else { return at_random() };
        let token = |share: &Share| cookie.token(&share.origin.backend);
        let held = cookie.presented(exchange);
        // Anyone can make up a token, so none leads to a share that is switched off.
        let share = self
            .shares
            .iter()
            .find(|share| share.weight > 0 && held == Some(&token(share)))
            .or_else(at_random)?;
        for line in cookie.lines(&token(share), exchange) {
            exchange.carried.append("Set-Cookie", line);
        }
        Some(share)
    }
}

pub(crate) fn by_weight<T>(items: &[T], weight: impl Fn(&T) -> u32, chance: u128) -> Option<&T> {
    let weight = |item: &T| u128::from(weight(item));
    let mut left = chance.checked_rem(items.iter().map(weight).sum())?;
    items.iter().find(|item| left.checked_sub(weight(item)).map(|rest| left = rest).is_none())
}
