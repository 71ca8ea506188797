//! MaxMind databases.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::{Instant, SystemTime};

use maxminddb::{PathElement, Reader};
use narthex_model::{GeoField, GeoSettings};
use serde_json::Value;

use crate::io::lock;

#[derive(Default)]
pub(crate) struct Geo {
    databases: RwLock<Vec<(String, Reader<Vec<u8>>)>>,
    loaded: Mutex<Option<Loaded>>,
}

struct Loaded {
    files: Vec<PathBuf>,
    changed: Vec<Option<SystemTime>>,
    checked: Instant,
}

impl Geo {
    /// Reads the files if they are others than before, or have changed and are due.
    pub(crate) fn refresh(&self, settings: Option<&GeoSettings>) {
        let files = settings.map_or(&[][..], |settings| &settings.files);
        let mut loaded = lock(&self.loaded);
        let same = loaded.as_ref().filter(|loaded| loaded.files == files);
        let interval = settings.and_then(|settings| settings.reload_interval);
        if same
            .is_some_and(|same| interval.is_none_or(|interval| same.checked.elapsed() < interval))
        {
            return;
        }
        let changed: Vec<_> = files
            .iter()
            .map(|file| file.metadata().and_then(|about| about.modified()).ok())
            .collect();
        if same.is_none_or(|same| same.changed != changed) {
            let open = |file: &PathBuf| {
                let complain = |error: &_| {
                    tracing::warn!(
                        "cannot read {}, so its variables stay unset: {error}",
                        file.display()
                    )
                };
                let reader = Reader::open_readfile(file).inspect_err(complain).ok()?;
                Some((file.file_stem()?.to_string_lossy().into_owned(), reader))
            };
            let databases = files.iter().filter_map(open).collect();
            *self.databases.write().unwrap_or_else(PoisonError::into_inner) = databases;
        }
        *loaded = Some(Loaded { files: files.to_vec(), changed, checked: Instant::now() });
    }

    pub(crate) fn locate(&self, address: IpAddr, field: &GeoField) -> Option<String> {
        let databases = self.databases.read().unwrap_or_else(PoisonError::into_inner);
        // The ISP database holds all that the ASN one does.
        let has_field = |name: &str| {
            name.ends_with(field.database) || (field.database == "ASN" && name.ends_with("ISP"))
        };
        let (_, reader) = databases.iter().find(|(name, _)| has_field(name))?;
        let path: Vec<_> = field
            .path
            .split(' ')
            .map(|key| key.parse().map_or(PathElement::Key(key), PathElement::Index))
            .collect();
        Some(match reader.lookup(address).ok()?.decode_path(&path).ok()? {
            Some(Value::String(text)) => text,
            Some(Value::Bool(flag)) => u8::from(flag).to_string(),
            Some(Value::Number(number)) if number.is_f64() => format!("{:.5}", number.as_f64()?),
            None if field.path.starts_with("is_") => "0".to_owned(),
            other => other?.to_string(),
        })
    }
}
