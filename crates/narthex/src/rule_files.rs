//! The folders in which ingress-nginx's image has ModSecurity's rules.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use narthex_compile::Options;
use narthex_waf::{Files, Library};

/// What stands in for `/etc/nginx`.
struct Root(PathBuf);

/// The same options, with the files that `--modsecurity-root` leads to. None is read yet.
pub(crate) fn with_rule_files(options: Options) -> Options {
    let rule_library = Arc::new(Library::new(Root(options.modsecurity_root.clone())));
    Options { rule_library, ..options }
}

impl Root {
    fn find(&self, path: &str) -> PathBuf {
        self.0.join(path.trim_start_matches("/etc/nginx/"))
    }
}

impl Files for Root {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        fs::read(self.find(path))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(self.find(folder))? {
            let entry = entry?;
            // The files of a mounted ConfigMap are links.
            if entry.path().is_file() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }
}
