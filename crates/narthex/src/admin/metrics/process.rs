//! The series about connections and the process, under the names of nginx's.

use std::fs;

use narthex_model::Counter;
use narthex_proxy::Meters;
use rustix::param::{clock_ticks_per_second, page_size};

use super::exposition::Exposition;

pub(super) fn write(out: &mut Exposition, meters: &Meters, started: f64) {
    let count = |counter| meters.count(counter) as f64;
    out.gauge("nginx_process_connections", "Connections of clients");
    let states = [
        ("active", count(Counter::Open)),
        ("reading", 0.0),
        ("writing", count(Counter::InFlight)),
        ("waiting", count(Counter::Idle)),
    ];
    for (state, value) in states {
        out.sample(&[("state", state)], value);
    }
    out.counter("nginx_process_connections_total", "Connections that were accepted");
    for state in ["accepted", "handled"] {
        out.sample(&[("state", state)], count(Counter::Accepted));
    }
    out.counter("nginx_process_requests_total", "Requests from clients")
        .sample(&[], count(Counter::Requests));
    out.gauge("nginx_process_num_procs", "Processes").sample(&[], 1.0);
    out.gauge("nginx_process_oldest_start_time_seconds", "When the process started")
        .sample(&[], started);

    // The fields of proc_pid_stat(5), counted from the one after the program's name.
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    let field = |number: usize| {
        fields.get(number - 3).and_then(|text| text.parse::<f64>().ok()).unwrap_or_default()
    };
    let cpu = (field(14) + field(15)) / clock_ticks_per_second() as f64;
    out.counter("nginx_process_cpu_seconds_total", "CPU time").sample(&[], cpu);
    out.gauge("nginx_process_resident_memory_bytes", "Resident memory")
        .sample(&[], field(24) * page_size() as f64);
    out.gauge("nginx_process_virtual_memory_bytes", "Virtual memory").sample(&[], field(23));

    let io = fs::read_to_string("/proc/self/io").unwrap_or_default();
    let bytes = |key: &str| {
        io.lines().find_map(|line| line.strip_prefix(key)?.trim().parse().ok()).unwrap_or_default()
    };
    out.counter("nginx_process_read_bytes_total", "Bytes read from storage")
        .sample(&[], bytes("read_bytes:"));
    out.counter("nginx_process_write_bytes_total", "Bytes written to storage")
        .sample(&[], bytes("write_bytes:"));
}
