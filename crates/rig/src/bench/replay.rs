//! `narthex check --log`, beside awk counting one column of the same lines.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::cluster::ingress;
use crate::shell::sh;

const INGRESSES: usize = 1000;
/// The log is sent several times over for more.
const LINES: usize = 200_000;

pub(super) fn measure() -> Result<()> {
    let paths = ["/".to_owned(), "/api".to_owned()];
    let items =
        (0..INGRESSES).map(|at| ingress("shop", &format!("h{at}.test"), &format!("s{at}"), &paths));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(items)});
    std::fs::write("ingresses.json", list.to_string())?;
    std::fs::write("access.log", String::from_iter((0..LINES).map(line)))?;

    println!("\n| Lines | Lines a second | CPU, ratio to awk | Memory, MiB |\n|---|---|---|---|");
    for times in [1, 10] {
        let lines = times * LINES;
        let (of_awk, _) = cost(times, "awk '{ seen[$(NF - 6)]++ }'")?;
        let (seconds, memory) = cost(times, "narthex check -f ingresses.json --log - -o json")?;
        let report: Value = serde_json::from_str(&std::fs::read_to_string("report")?)?;
        ensure!(report["log"]["same"] == lines, "not every line was judged: {}", report["log"]);
        let rate = lines as f64 / seconds;
        println!("| {lines} | {rate:.0} | {:.1} | {:.0} |", seconds / of_awk, memory / 1024.0);
    }
    Ok(())
}

fn line(number: usize) -> String {
    format!(
        "192.0.2.7 - - [05/Jan/2026:10:00:00 +0000] \"GET /api/items?page={number} HTTP/1.1\" 200 512 \"https://shop.test/\" \
         \"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0\" 480 0.002 [shop-s{}-80] [] \
         10.0.0.5:8080 512 0.002 200 {number:032x}\n",
        number % INGRESSES
    )
}

/// The seconds of CPU and the KiB of memory that a command takes to read the log from a pipe.
fn cost(times: usize, command: &str) -> Result<(f64, f64)> {
    let logs = "access.log ".repeat(times);
    let used = sh!("cat {logs} | env time --format='%U %S %M' {command} 2>&1 >report")?;
    let numbers: Vec<f64> = used.split(' ').map(str::parse).collect::<Result<_, _>>()?;
    let [user, system, memory] = numbers.try_into().ok().context("time gave no three numbers")?;
    Ok((user + system, memory))
}
