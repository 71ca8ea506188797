//! The targets of rewrites and redirects, from an annotation or from a snippet.

use std::sync::LazyLock;

use std::sync::Arc;

use narthex_model::{Encoding, Lookup, Part, Rewrite, Template, Variable, template};

use super::values::Text;

pub(crate) struct Replacement {
    path: Template,
    query: Option<Template>,
    keeps_query: bool,
}

impl Replacement {
    pub(crate) fn of(target: &Text) -> Self {
        // A final `?` drops the old query.
        let keeps_query = !target.text.ends_with('?');
        let mut parts = target.template.parts().to_vec();
        if !keeps_query && let Some(Part::Text(last)) = parts.last_mut() {
            *last = last.strip_suffix('?').unwrap_or(last).into();
        }
        // A `?` in a variable's value is part of the path.
        let mark = parts.iter().enumerate().find_map(|(at, part)| match part {
            Part::Text(text) => text.split_once('?').map(|(before, after)| (at, before, after)),
            Part::Variable(_) => None,
        });
        let Some((at, before, after)) = mark else {
            return Self { path: parts.into_iter().collect(), query: None, keeps_query };
        };
        let text = |text: &str| if text.is_empty() { None } else { Some(Part::from(text)) };
        let query = text(after).into_iter().chain(parts[at + 1..].iter().cloned()).collect();
        let path = parts[..at].iter().cloned().chain(text(before)).collect();
        Self { path, query: Some(escaping_groups(&query, Encoding::Argument)), keeps_query }
    }

    pub(crate) fn rewrite(&self) -> Rewrite {
        Rewrite {
            path: self.path.clone(),
            query: self.query.clone(),
            keeps_query: self.keeps_query,
            is_logged: false,
        }
    }

    /// The `Location` of a redirect to it.
    pub(crate) fn location(&self) -> Template {
        let path = escaping_groups(&self.path, Encoding::Path);
        match (&self.query, self.keeps_query) {
            (None, false) => path,
            (None, true) => path.then(template![Variable::QueryMark, Variable::Query]),
            (Some(query), false) => path.then("?").then(query.clone()),
            (Some(query), true) => {
                let exact = [(Vec::new(), Template::default())].into_iter().collect();
                let old = Lookup {
                    key: Variable::Query.into(),
                    exact,
                    otherwise: template!["&", Variable::Query],
                    ..Lookup::default()
                };
                path.then("?").then(query.clone()).then(Variable::Lookup(Arc::new(old)))
            }
        }
    }
}

/// Groups hold decoded text, which must not change the URL around it.
pub(crate) fn escaping_groups(template: &Template, encoding: Encoding) -> Template {
    let escape = |part: &Part| match part {
        Part::Variable(group @ Variable::Capture(_)) => {
            Variable::Encoded(encoding, Box::new(group.clone())).into()
        }
        other => other.clone(),
    };
    template.parts().iter().map(escape).collect()
}

/// What nginx puts before the path in a redirect within the host.
pub(crate) fn redirect_base(is_relative: bool, names_port: bool) -> Template {
    use Variable::{Host, LocalPortSuffix, Scheme};
    // Every Ingress keeps one, and most have this.
    static USUAL: LazyLock<Template> = LazyLock::new(|| template![Scheme, "://", Host]);
    match (is_relative, names_port) {
        (true, _) => Template::default(),
        (false, true) => template![Scheme, "://", Host, LocalPortSuffix],
        (false, false) => USUAL.clone(),
    }
}
