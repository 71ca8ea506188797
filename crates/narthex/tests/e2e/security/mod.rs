//! narthex faces the internet and holds every key. It must keep working, and let nobody past a guard.

mod budget;
mod bypasses;
mod faults;
mod guards;
mod limits;
mod refusals;
mod resources;
mod tenants;

use rustix::process::Resource;

use crate::lab::*;

/// In KiB, over what the process had before.
const MEMORY_CAP: u64 = 64 << 10;

/// One worker that serves `web`, and still does after the test, within the cap.
fn withstands(mut settings: Value, test: impl FnOnce(&Lab, &Pod)) {
    from_files(|lab| {
        settings["worker-processes"] = json!("1");
        lab.settings(settings);
        let [pod] = lab.service("web");
        lab.annotate(&[]);
        let before = lab.narthex().statistic("VmHWM");
        // The kernel ends what would run away. The allocator reserves ahead, so this cap is loose.
        let reserved = lab.narthex().statistic("VmData");
        lab.narthex().limit(Resource::Data, (reserved + 4 * MEMORY_CAP) << 10);
        test(lab, &pod);
        becomes(Some(200), || lab.get("/").try_send().ok().map(|response| response.status));
        let growth = lab.narthex().statistic("VmHWM") - before;
        assert!(growth < MEMORY_CAP, "it grew by {growth} KiB");
    });
}

fn with_snippets() -> Value {
    json!({"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"})
}

/// HTTP/2 by hand, for what no library would send.
mod frames {
    pub(super) const HEADERS: u8 = 1;
    pub(super) const RESET: u8 = 3;
    pub(super) const CONTINUATION: u8 = 9;
    pub(super) const WHOLE_REQUEST: u8 = 5;
    pub(super) const REFUSED_STREAM: u32 = 7;

    pub(super) fn preface() -> Vec<u8> {
        [&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &frame(4, 0, 0, b"")].concat()
    }

    pub(super) fn frame(kind: u8, flags: u8, stream: u32, content: &[u8]) -> Vec<u8> {
        [&(content.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), content]
            .concat()
    }

    /// Names and values must be under 127 bytes.
    pub(super) fn fields(all: &[(&str, &str)]) -> Vec<u8> {
        let text = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
        all.iter().flat_map(|(name, value)| [vec![0], text(name), text(value)].concat()).collect()
    }

    pub(super) fn get(stream: u32, authority: &str, path: &str, more: &[(&str, &str)]) -> Vec<u8> {
        let own =
            [(":method", "GET"), (":scheme", "http"), (":authority", authority), (":path", path)];
        frame(HEADERS, WHOLE_REQUEST, stream, &fields(&[&own, more].concat()))
    }
}
