//! Follows a path through modules, imports and globs to where its item is defined.

use super::read::{Binding, Module, ModuleId, ROOT};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Module(ModuleId),
    Item { module: ModuleId, name: String },
}

/// What `path` means in the module `from`. It is empty for a local variable, or a path into another crate.
pub fn resolve(modules: &[Module], from: ModuleId, path: &[String]) -> Vec<Target> {
    Resolver { modules, open: Vec::new() }.path(from, path)
}

struct Resolver<'a> {
    modules: &'a [Module],
    /// The look-ups under way. Two modules may glob each other, and `use regex::{self}` leads to itself.
    open: Vec<Lookup>,
}

#[derive(PartialEq)]
enum Lookup {
    Name(ModuleId, String),
    Globs(ModuleId),
}

impl Resolver<'_> {
    fn path(&mut self, from: ModuleId, path: &[String]) -> Vec<Target> {
        let mut targets = vec![Target::Module(from)];
        for segment in path {
            let modules = modules_among(&targets);
            // What follows an item, such as the `new` of `Change::new`, belongs to it.
            if modules.is_empty() {
                break;
            }
            targets = modules.into_iter().flat_map(|module| self.name(module, segment)).collect();
        }
        targets
    }

    fn name(&mut self, id: ModuleId, name: &str) -> Vec<Target> {
        let module = &self.modules[id];
        match name {
            "crate" => return vec![Target::Module(ROOT)],
            "self" => return vec![Target::Module(id)],
            "super" => return vec![Target::Module(module.parent)],
            _ => {}
        }
        let bindings = module.names.get(name).map_or(&[][..], Vec::as_slice);
        let lookup = Lookup::Name(id, name.into());
        let follows_imports = !self.open.contains(&lookup);
        self.open.push(lookup);
        let mut targets = Vec::new();
        for binding in bindings {
            match binding {
                Binding::Item => targets.push(Target::Item { module: id, name: name.into() }),
                Binding::Module(child) => targets.push(Target::Module(*child)),
                Binding::Import(path) if follows_imports => targets.extend(self.path(id, path)),
                Binding::Import(_) => {}
            }
        }
        if bindings.is_empty() && follows_imports {
            for globbed in self.globbed_modules(id) {
                targets.extend(self.name(globbed, name));
            }
        }
        self.open.pop();
        targets
    }

    fn globbed_modules(&mut self, id: ModuleId) -> Vec<ModuleId> {
        if self.open.contains(&Lookup::Globs(id)) {
            return Vec::new();
        }
        self.open.push(Lookup::Globs(id));
        let targets: Vec<_> = self.modules[id].globs.iter().flat_map(|glob| self.path(id, glob)).collect();
        self.open.pop();
        modules_among(&targets)
    }
}

fn modules_among(targets: &[Target]) -> Vec<ModuleId> {
    let module = |target: &Target| match target {
        Target::Module(id) => Some(*id),
        Target::Item { .. } => None,
    };
    targets.iter().filter_map(module).collect()
}
