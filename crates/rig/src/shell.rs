//! Runs shell scripts, and waits for what they show.

use std::fmt::Debug;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

const WAIT_TIMEOUT: Duration = Duration::from_secs(150);

/// Runs a script, formatted as by `format!`, and gives its output.
macro_rules! sh {
    ($($script:tt)*) => { $crate::shell::run(&format!($($script)*)) };
}
pub(crate) use sh;

pub(crate) fn run(script: &str) -> Result<String> {
    let output = Command::new("bash")
        .args(["-euo", "pipefail", "-c", script])
        .stdin(Stdio::null())
        .output()?;
    let [out, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "this failed:\n{script}\n{out}{errors}");
    Ok(out.trim().into())
}

pub(crate) fn until<T: Debug>(
    what: &str,
    mut observe: impl FnMut() -> Result<T>,
    holds: impl Fn(&T) -> bool,
) -> Result<T> {
    let began = Instant::now();
    loop {
        match observe() {
            Ok(seen) if holds(&seen) => return Ok(seen),
            last if began.elapsed() > WAIT_TIMEOUT => {
                bail!("gave up waiting until {what}: {last:?}")
            }
            _ => sleep(Duration::from_millis(500)),
        }
    }
}

/// Waits until a script's output has this text in it.
pub(crate) fn shows(script: &str, text: &str) -> Result<String> {
    until(&format!("`{script}` shows {text:?}"), || run(script), |output| output.contains(text))
}

pub(crate) fn equals(script: &str, text: &str) -> Result<()> {
    until(&format!("`{script}` gives {text:?}"), || run(script), |output| output == text).map(drop)
}

/// The script must fail, and say this.
pub(crate) fn fails(script: &str, text: &str) -> Result<()> {
    shows(&format!("! ({script}) 2>&1"), text).map(drop)
}

pub(crate) fn ensure_isolated() -> Result<()> {
    ensure!(run("ip route")?.is_empty(), "this makes load, so it runs only under scripts/isolated");
    Ok(())
}
