use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::{Instant, Sleep, sleep, sleep_until};

/// An instant cannot be just any time ahead.
const MAX_WAIT: Duration = Duration::from_secs(u32::MAX as u64);

/// `None` if the future takes longer than the limit.
///
/// Most writes finish at once, so unlike tokio's timeout this sets no timer until it has to wait.
pub(crate) async fn within<T>(
    limit: Duration,
    mut future: impl Future<Output = T> + Unpin,
) -> Option<T> {
    let mut timer = pin!(None::<Sleep>);
    poll_fn(|cx| {
        if let Poll::Ready(value) = Pin::new(&mut future).poll(cx) {
            return Poll::Ready(Some(value));
        }
        if timer.is_none() {
            timer.set(Some(sleep(limit)));
        }
        timer.as_mut().as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(cx).map(|()| None))
    })
    .await
}

/// One timer for all the waits of a connection. It is left running from one wait to the next, and
/// set anew only if it would ring too late or has rung too soon.
#[derive(Default)]
pub(crate) struct Alarm(RefCell<Option<Pin<Box<Sleep>>>>);

impl Alarm {
    /// `None` if the future is not ready `limit` after `since`. It is for one wait at a time.
    pub(crate) fn within<T>(
        &self,
        since: Instant,
        limit: Duration,
        mut future: impl Future<Output = T> + Unpin,
    ) -> impl Future<Output = Option<T>> {
        let deadline = since + limit.min(MAX_WAIT);
        poll_fn(move |cx| {
            if let Poll::Ready(value) = Pin::new(&mut future).poll(cx) {
                return Poll::Ready(Some(value));
            }
            let mut timer = self.0.borrow_mut();
            let timer = timer.get_or_insert_with(|| Box::pin(sleep_until(deadline)));
            if timer.deadline() > deadline {
                timer.as_mut().reset(deadline);
            }
            while timer.as_mut().poll(cx).is_ready() {
                if timer.deadline() == deadline {
                    return Poll::Ready(None);
                }
                timer.as_mut().reset(deadline);
            }
            Poll::Pending
        })
    }
}

/// Lends the value of the `Date` header, which is formatted once a second.
pub(crate) fn with_http_date<T>(read: impl FnOnce(&str) -> T) -> T {
    thread_local!(static DATE: RefCell<(u64, String)> = RefCell::default());
    let second = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    DATE.with_borrow_mut(|date| {
        if date.0 != second {
            *date = (second, httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(second)));
        }
        read(&date.1)
    })
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[tokio::test(start_paused = true)]
    async fn a_wait_ends_with_its_future_or_at_its_limit() {
        let began = Instant::now();
        assert_eq!(within(Duration::ZERO, ready(1)).await, Some(1));
        assert_eq!(within(2 * MINUTE, pin!(sleep(MINUTE))).await, Some(()));
        assert_eq!(within(MINUTE, pending::<()>()).await, None);
        assert_eq!(began.elapsed(), 2 * MINUTE);
    }

    #[tokio::test(start_paused = true)]
    async fn each_wait_of_an_alarm_has_its_own_limit() {
        let alarm = Alarm::default();
        let began = Instant::now();
        assert_eq!(
            alarm.within(Instant::now(), Duration::MAX, pin!(sleep(MINUTE))).await,
            Some(())
        );
        assert_eq!(alarm.within(Instant::now(), MINUTE, pending::<()>()).await, None);
        assert_eq!(
            alarm.within(Instant::now(), 3 * MINUTE, pin!(sleep(2 * MINUTE))).await,
            Some(())
        );
        assert_eq!(alarm.within(Instant::now(), 5 * MINUTE, pending::<()>()).await, None);
        assert_eq!(began.elapsed(), 9 * MINUTE);
    }
}
