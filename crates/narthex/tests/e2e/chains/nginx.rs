//! Debian's nginx, as the judge of chains.

use std::net::TcpStream;
use std::process::{Child, Command};

use super::Office;
use crate::lab::eventually;

pub(crate) const ADDRESS: &str = "10.240.0.2";
pub(crate) const PORT: u16 = 9443;

pub(crate) struct Nginx(Child);

impl Nginx {
    /// One of the servers must listen at `ADDRESS` and `PORT`.
    pub(crate) fn start(office: &Office, servers: &str) -> Self {
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path temp;"))
            .concat();
        let config = format!(
            "daemon off; master_process off; user root; pid pid; events {{}}
            http {{
                {folders} access_log off; server_names_hash_bucket_size 128;
                ssl_protocols TLSv1.2 TLSv1.3; ssl_ciphers DEFAULT:@SECLEVEL=2;
                {servers}
            }}"
        );
        let config = office.write("nginx.conf", &config);
        let arguments = ["-p", &office.path(""), "-c", &config, "-e", "stderr"];
        let mut nginx = Self(Command::new("debian-nginx").args(arguments).spawn().unwrap());
        eventually("nginx listens", || {
            assert_eq!(nginx.0.try_wait().unwrap(), None);
            TcpStream::connect((ADDRESS, PORT)).is_ok()
        });
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}
