//! The fuzz targets, on a few inputs that are known to be awkward.
#![allow(clippy::unwrap_used)]

pub mod targets;

use serde_json::{Value, json};

const AWKWARD: [&str; 8] =
    ["", "é", "-1", "99999999999999999999", "18446744073709551615g", "${", "[{", "a,=:\n\"\\"];

#[test]
fn no_awkward_value_upsets_any_key() {
    assert!(targets::KEYS.len() > 400);
    for index in 0..targets::KEYS.len() as u16 {
        AWKWARD
            .iter()
            .for_each(|text| targets::values(&[&index.to_be_bytes(), text.as_bytes()].concat()));
    }
}

#[test]
fn no_cut_upsets_a_snippet_a_file_or_a_request() {
    let cuts = |text: &'static str| (0..=text.len()).map(move |at| &text.as_bytes()[..at]);
    for cut in
        cuts("if ($a ~* '^é(?<b>.)') { return 302 \"${b}\\\"\"; } location = /a { deny all; }")
    {
        (0..4).for_each(|kind| targets::snippets(&[&[kind], cut].concat()));
    }
    cuts(include_str!("guarded.yaml")).take(400).for_each(targets::files);
    for request in [
        "/old/%2e%2E/listed/é?a=%\nA.test.:80\n\nbeta=always; INGRESSCOOKIE=a|b\n192.0.2.1\ngzip;q=0.\nhttp://a\n00-1-2-3",
        "/digest\na.test\nDigest username=\"ann\", nonce=\"é\", uri=\"/digest\", response=\"\"",
        "/\na.test\nBearer e30.e30.e30",
        "/route/é%2F../%2e%2E/route/1/listed%0a?a=%\nb.test\n\n\n192.0.2.1\n\nhttps://é.test",
    ] {
        cuts(request).for_each(targets::requests);
    }
}

#[test]
fn no_awkward_value_upsets_any_field_of_a_custom_resource() {
    for case in [
        include_str!("../golden/gateway-rules.yaml"),
        include_str!("../golden/gateway-listeners.yaml"),
        include_str!("../golden/f5.yaml"),
    ] {
        let objects: Vec<Value> = serde_saphyr::from_multiple(case).unwrap();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        let mut pointers = Vec::new();
        leaves(&list, "", &mut pointers);
        for pointer in pointers.iter().filter(|pointer| pointer.contains("/spec/")) {
            let values = if list.pointer(pointer).unwrap().is_number() {
                [json!(0), json!(u16::MAX), json!(u32::MAX)]
            } else {
                [json!(""), json!("*é%"), json!(AWKWARD[7])]
            };
            for value in values {
                let mut changed = list.clone();
                *changed.pointer_mut(pointer).unwrap() = value;
                targets::files(changed.to_string().as_bytes());
            }
        }
    }
}

/// Adds the JSON pointer of each plain value.
fn leaves(value: &Value, pointer: &str, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                leaves(field, &format!("{pointer}/{}", key.replace('/', "~1")), found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                leaves(item, &format!("{pointer}/{index}"), found);
            }
        }
        _ => found.push(pointer.into()),
    }
}
