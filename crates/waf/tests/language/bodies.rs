use super::*;

const STOCK: &str = "Include /etc/nginx/modsecurity/modsecurity.conf\nSecRuleEngine On";
const MULTIPART: &str = "multipart/form-data; boundary=b";
const FIELD: &str = "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n";

/// Each value of these variables, with its name.
fn values(targets: &str, content_type: &str, body: &[u8]) -> String {
    let rules = format!(
        "SecRule {targets} @unconditionalMatch \
        \"id:1,phase:2,nolog,setvar:'tx.all=%{{tx.all}} %{{MATCHED_VAR_NAME}}=%{{MATCHED_VAR}}'\"
        SecAction \"id:2,phase:2,msg:'all%{{tx.all}}'\""
    );
    let (status, matches) = outcome(&[&rules, STOCK], &request("/", content_type), body);
    assert_eq!(status, 200, "{matches:?}");
    matches[0].replace("all ", "")
}

fn status(settings: &str, content_type: &str, body: &str) -> u16 {
    outcome(&[settings], &request("/", content_type), body.as_bytes()).0
}

#[test]
fn each_format_gives_libmodsecuritys_names() {
    let form = values(
        "ARGS_POST",
        "application/x-www-form-urlencoded; charset=utf-8",
        b"a+b=%41&c&&d=e=f",
    );
    assert_eq!(form, "ARGS_POST:a b=A ARGS_POST:c= ARGS_POST:d=e=f");
    let json = br#"{"a": [1, {"b": null}, [true]], "": "\u0041", "a": 1.5}"#;
    assert_eq!(
        values("ARGS", "application/json", json),
        "ARGS:json.a.array_0=1 ARGS:json.a.array_1.b= ARGS:json.a.array_2.array_0=true \
        ARGS:json.empty-key=A ARGS:json.a=1.5"
    );
    let xml = b"<a xmlns='urn:a' b='&lt;'>c<d>&#x41;<![CDATA[<e>]]></d><!--f--></a>";
    assert_eq!(values("XML:/*|XML://@*", "text/xml", xml), "XML:/*=cA<e> XML://@*=<");
    let file =
        "--b\r\nContent-Disposition: form-data; name=f; filename=\"x\\\".php\"\r\n\r\n--c\r\n--b--";
    assert_eq!(
        values("ARGS|FILES|FILES_COMBINED_SIZE", MULTIPART, [FIELD, file].concat().as_bytes()),
        "ARGS:a=1 FILES:f=x\".php FILES_COMBINED_SIZE=3"
    );
}

#[test]
fn xml_is_read_in_the_encoding_that_it_declares() {
    let text = "\u{feff}<?xml version='1.0' encoding='UTF-16'?><a>evil</a>";
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(values("XML:/*", "text/xml", &utf16), "XML:/*=evil");
    let latin = b"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xe9</a>";
    assert_eq!(values("XML:/*", "text/xml", latin), "XML:/*=é");
}

#[test]
fn a_body_that_another_parser_might_read_differently_is_refused() {
    let whole = format!("{FIELD}--b--\r\n");
    assert_eq!(status(STOCK, MULTIPART, &whole), 200);
    let cases = [
        ("application/json", "{\"a\": 1} x".into()),
        ("application/json", "[".repeat(513) + &"]".repeat(513)),
        ("application/json", "[".repeat(100_000)),
        ("application/json", format!("[{}1]", "1,".repeat(1000))),
        ("application/json", format!("\"{}\"", "x".repeat(131_072))),
        ("text/xml", "<a><b></a>".into()),
        ("text/xml", "<a/><b/>".into()),
        ("text/xml", "<!DOCTYPE a [<!ENTITY e 'evil'>]><a>&e;</a>".into()),
        ("text/xml", "<?xml version='1.0' encoding='UTF-7'?><a/>".into()),
        ("multipart/form-data; boundary=a; boundary=b", whole.clone()),
        ("multipart/form-data; boundary=\"b\"", whole.clone()),
        (MULTIPART, FIELD.into()),
        (MULTIPART, format!("before\r\n{whole}")),
        (MULTIPART, format!("{whole}{whole}")),
        (MULTIPART, whole.replace("\r\n", "\n")),
        (MULTIPART, whole.replace("; ", ";\r\n ")),
        (MULTIPART, whole.replace('"', "'")),
        (MULTIPART, whole.replace("name=", "name=b; name=")),
        (MULTIPART, whole.replace("name=", "filename*=utf-8''x; name=")),
        (
            MULTIPART,
            whole.replace("\r\n\r\n", "\r\ncontent-disposition: form-data; name=c\r\n\r\n"),
        ),
    ];
    for (content_type, body) in cases {
        assert_eq!(status(STOCK, content_type, &body), 400, "{content_type} {body:.200}");
    }
    assert_eq!(status(STOCK, "application/json", &("[".repeat(512) + &"]".repeat(512))), 200);
}

#[test]
fn no_argument_passes_unread_for_want_of_a_rule() {
    let form = "application/x-www-form-urlencoded";
    let rules = "SecArgumentsLimit 2\nSecRule ARGS evil id:1,phase:2,deny";
    assert_eq!(status(rules, form, "a&b&c&d=evil"), 403);
    assert_eq!(status(rules, form, &"a&".repeat(100_001)), 400);
    assert_eq!(status(rules, form, &"a".repeat(2 << 20)), 400);
    assert_eq!(status(rules, MULTIPART, FIELD), 400);
    let long_names = format!("{{\"{}\": [{}1]}}", "k".repeat(100_000), "1,".repeat(1000));
    assert_eq!(status("SecAction id:1,ctl:requestBodyProcessor=JSON", "", &long_names), 400);

    let without_body = format!("SecRequestBodyAccess Off\n{rules}");
    assert_eq!(status(&without_body, form, "a=evil"), 200);
    assert_eq!(get(&[&without_body], "/?a=evil"), "403 1");
}
