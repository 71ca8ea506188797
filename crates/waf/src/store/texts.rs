//! Every name and value of one transaction, with the bytes that it has and what transformations
//! have made of it. So a value is transformed once, however many rules ask for that.

use crate::byte_set::ByteSet;
use crate::transform::Transform;

/// Shorter texts share one buffer.
const LARGE: usize = 16 << 10;
/// Beyond this, what was made of large texts is forgotten after each rule.
const MAX_KEPT: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TextId(u32);

pub(crate) struct Texts {
    slots: Vec<Slot>,
    small: Vec<u8>,
    large: Vec<Vec<u8>>,
    /// The large ones that transformations have made, and their size.
    kept: Vec<TextId>,
    kept_size: usize,
    size: usize,
    scratch: Vec<u8>,
}

struct Slot {
    bytes: ByteSet,
    /// Where it begins in the shared buffer, or its index among the large ones.
    start: usize,
    length: usize,
    /// The bits of the transformations that are known to leave it as it is.
    unchanged_by: u64,
    /// What transformations have made of one text is a linked list.
    first_result: Option<(Transform, TextId)>,
    next_result: Option<(Transform, TextId)>,
}

impl TextId {
    pub(crate) const EMPTY: Self = Self(0);
}

impl Texts {
    pub(crate) fn new() -> Self {
        let mut texts = Self {
            slots: Vec::with_capacity(256),
            small: Vec::with_capacity(4 << 10),
            large: Vec::new(),
            kept: Vec::new(),
            kept_size: 0,
            size: 0,
            scratch: Vec::new(),
        };
        texts.push(ByteSet::EMPTY, 0, 0);
        texts
    }

    #[inline]
    pub(crate) fn get(&self, id: TextId) -> &[u8] {
        let Slot { start, length, .. } = *self.slot(id);
        if length < LARGE { &self.small[start..start + length] } else { &self.large[start] }
    }

    #[inline]
    pub(crate) fn bytes(&self, id: TextId) -> &ByteSet {
        &self.slot(id).bytes
    }

    #[inline]
    pub(crate) fn len(&self, id: TextId) -> usize {
        self.slot(id).length
    }

    /// About how much memory all of them take.
    pub(crate) fn size(&self) -> usize {
        self.size + self.slots.len() * size_of::<Slot>()
    }

    /// The length of all of them.
    pub(crate) fn text_size(&self) -> usize {
        self.size
    }

    pub(crate) fn add(&mut self, text: &[u8]) -> TextId {
        if text.len() >= LARGE {
            return self.add_owned(text.to_vec());
        }
        let start = self.small.len();
        self.small.extend_from_slice(text);
        self.push(ByteSet::of(text), start, text.len())
    }

    pub(crate) fn add_owned(&mut self, text: Vec<u8>) -> TextId {
        if text.len() < LARGE {
            return self.add(&text);
        }
        let id = self.push(ByteSet::of(&text), self.large.len(), text.len());
        self.large.push(text);
        id
    }

    pub(crate) fn add_number(&mut self, number: impl itoa::Integer) -> TextId {
        self.add(itoa::Buffer::new().format(number).as_bytes())
    }

    /// Gives the same id if nothing changes.
    #[inline]
    pub(crate) fn transformed(&mut self, id: TextId, transform: Transform) -> TextId {
        let slot = self.slot(id);
        let is_triggered = slot.length == 0 || transform.triggers().meets(&slot.bytes);
        if !is_triggered || slot.unchanged_by & transform.bit() != 0 {
            return id;
        }
        let mut known = slot.first_result;
        while let Some((by, result)) = known {
            if by == transform {
                return result;
            }
            known = self.slot(result).next_result;
        }
        self.transform(id, transform)
    }

    /// Frees what can be made again, if that has become much. Only `spared` stays valid of it.
    pub(crate) fn forget_results(&mut self, spared: TextId) {
        if self.kept_size <= MAX_KEPT {
            return;
        }
        self.slots.iter_mut().for_each(|slot| slot.first_result = None);
        self.kept_size = 0;
        for id in std::mem::take(&mut self.kept) {
            let slot = &mut self.slots[id.0 as usize];
            if id == spared {
                self.kept.push(id);
                self.kept_size += slot.length;
            } else {
                self.size -= std::mem::take(&mut slot.length);
                self.large[std::mem::take(&mut slot.start)] = Vec::new();
            }
        }
    }

    fn transform(&mut self, id: TextId, transform: Transform) -> TextId {
        let mut out = std::mem::take(&mut self.scratch);
        out.clear();
        transform.apply(self.get(id), &mut out);
        if out == self.get(id) {
            self.slots[id.0 as usize].unchanged_by |= transform.bit();
            if out.len() < LARGE {
                self.scratch = out;
            }
            return id;
        }
        let result = if out.len() < LARGE {
            let result = self.add(&out);
            self.scratch = out;
            result
        } else {
            self.kept_size += out.len();
            let result = self.add_owned(out);
            self.kept.push(result);
            result
        };
        let earlier = self.slots[id.0 as usize].first_result.replace((transform, result));
        self.slots[result.0 as usize].next_result = earlier;
        result
    }

    #[inline]
    fn slot(&self, id: TextId) -> &Slot {
        &self.slots[id.0 as usize]
    }

    fn push(&mut self, bytes: ByteSet, start: usize, length: usize) -> TextId {
        self.size += length;
        let slot =
            Slot { bytes, start, length, unchanged_by: 0, first_result: None, next_result: None };
        self.slots.push(slot);
        TextId(self.slots.len() as u32 - 1)
    }
}
