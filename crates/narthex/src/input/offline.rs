//! Compiling without a cluster.

use std::time::SystemTime;

use narthex_compile::{Compiled, Compiler, Kind, Object, Options, Update};

/// A compiler for manifests that seldom bring their IngressClass along.
pub(crate) fn compiler(options: Options) -> Compiler {
    Compiler::new(Options { assume_class: true, ..options })
}

/// Makes `objects` all that there is. Returns `None` if that changes nothing.
pub(crate) fn compile(compiler: &mut Compiler, mut objects: Vec<Object>) -> Option<Compiled> {
    compiler.apply(Update::Time(SystemTime::now()));
    for kind in Kind::ALL {
        compiler.apply(Update::List(
            kind,
            None,
            objects.extract_if(.., |object| object.kind() == kind).collect(),
        ));
    }
    compiler.compile()
}
