//! The sizes that narthex makes of nginx's buffer settings.

pub(crate) fn body_memory(asked: u64) -> usize {
    asked.min(1 << 30) as usize
}

pub(crate) fn response_head_limit(asked: u64) -> usize {
    asked.clamp(64 << 10, 1 << 20) as usize
}
