//! Writes a program's intermediate forms to files.

use std::path::Path;
use std::time::UNIX_EPOCH;
use std::{fs, io};

use weld::{Module, Stage};

#[derive(Clone, Copy)]
pub struct Format {
    name: &'static str,
    pub stage: Stage,
    ending: &'static str,
}

pub const FORMATS: [Format; 6] = [
    Format { name: "weld", stage: Stage::Checked, ending: ".weld" },
    Format { name: "weldopt", stage: Stage::Optimized, ending: "-opt.weld" },
    Format { name: "sir", stage: Stage::Kernels, ending: ".sir" },
    Format { name: "llvm", stage: Stage::Llvm, ending: ".ll" },
    Format { name: "llvmopt", stage: Stage::OptimizedLlvm, ending: "-opt.ll" },
    Format { name: "assembly", stage: Stage::Assembly, ending: "-opt.S" },
];

/// The formats in a comma-separated list, unless one is unknown.
pub fn formats(list: &str) -> Option<Vec<Format>> {
    let find = |name| FORMATS.into_iter().find(|format| format.name.eq_ignore_ascii_case(name));
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(find).collect()
}

pub struct Dump<'a> {
    pub folder: Option<&'a str>,
    pub stem: Option<&'a str>,
    pub formats: Vec<Format>,
}

impl Dump<'_> {
    /// A failure is only logged, as the program itself is fine.
    pub fn write(&self, module: &Module) {
        let folder = Path::new(self.folder.unwrap_or("."));
        if let Err(error) = self.write_in(folder, module) {
            log::error!("cannot dump code in {}: {error}", folder.display());
        }
    }

    fn write_in(&self, folder: &Path, module: &Module) -> io::Result<()> {
        let now = || format!("code-{}", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        let stem = self.stem.map_or_else(now, str::to_owned);
        fs::create_dir_all(folder)?;
        for &Format { stage, ending, .. } in &self.formats {
            let listing = module.listing(stage).unwrap_or_default();
            fs::write(folder.join(format!("{stem}{ending}")), listing)?;
        }
        Ok(())
    }
}
