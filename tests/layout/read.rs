//! Reads a crate's source into modules: what each one defines, imports and mentions. Test code is left out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Item, Lit, Meta, Token, Type, UseTree, Visibility};

/// Each file's text, by its path under `src`.
pub type Sources = BTreeMap<PathBuf, String>;
/// An index into the list of modules.
pub type ModuleId = usize;
/// A path as written, such as `super::Config`.
pub type Segments = Vec<String>;

pub const ROOT: ModuleId = 0;

/// A file, or a `mod name { .. }` inside one. What a function imports counts for its whole module.
#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    pub parent: ModuleId,
    /// A name can have several meanings: a function and a module, or one for each platform.
    pub names: BTreeMap<String, Vec<Binding>>,
    pub globs: Vec<Segments>,
    /// The paths in its private `use` lines and in its code.
    pub mentions: Vec<Segments>,
    pub reexports: Vec<Segments>,
    /// The type of each `impl` block.
    pub implemented: Vec<Segments>,
}

pub enum Binding {
    Item,
    Module(ModuleId),
    Import(Segments),
}

/// Every module that `mod` lines lead to from `main.rs`.
pub fn modules(sources: &Sources) -> Vec<Module> {
    let mut modules = vec![Module { file: "main.rs".into(), ..Module::default() }];
    Reader { sources, modules: &mut modules, id: ROOT, folder: PathBuf::new(), in_test_code: false }.read_file();
    modules
}

/// Fills in one module.
struct Reader<'a> {
    sources: &'a Sources,
    modules: &'a mut Vec<Module>,
    id: ModuleId,
    /// Where the files of its children are.
    folder: PathBuf,
    in_test_code: bool,
}

impl Reader<'_> {
    fn module(&mut self) -> &mut Module {
        &mut self.modules[self.id]
    }

    fn read_file(&mut self) {
        let file = &self.modules[self.id].file;
        let text = self.sources.get(file).unwrap_or_else(|| panic!("{} does not exist", file.display()));
        let syntax = syn::parse_file(text).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        self.visit_file(&syntax);
    }

    fn read_child(&mut self, item: &syn::ItemMod) {
        let name = item.ident.to_string();
        let own_file = self.module().file.clone();
        let mut folder = self.folder.join(&name);
        let file = if item.content.is_some() {
            own_file
        } else if let Some(path) = path_attribute(&item.attrs) {
            let file = own_file.with_file_name(path);
            folder = file.parent().unwrap_or(Path::new("")).into();
            file
        } else if self.sources.contains_key(&folder.join("mod.rs")) {
            folder.join("mod.rs")
        } else {
            folder.with_extension("rs")
        };
        let id = self.modules.len();
        self.modules.push(Module { file, parent: self.id, ..Module::default() });
        self.bind(name, Binding::Module(id));

        let mut child = Reader { sources: self.sources, modules: self.modules, id, folder, in_test_code: false };
        let Some((_, items)) = &item.content else { return child.read_file() };
        for item in items {
            child.visit_item(item);
        }
    }

    fn read_use(&mut self, tree: &UseTree, mut path: Segments, is_reexport: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.read_use(&step.tree, path, is_reexport);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.read_use(tree, path.clone(), is_reexport);
                }
                return;
            }
            UseTree::Glob(_) => {
                self.module().globs.push(path.clone());
                return self.note_import(path, is_reexport);
            }
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        if let Some(local_name) = alias.or(path.last().cloned()) {
            self.bind(local_name, Binding::Import(path.clone()));
        }
        self.note_import(path, is_reexport);
    }

    fn note_import(&mut self, path: Segments, is_reexport: bool) {
        if is_reexport {
            self.module().reexports.push(path);
        } else {
            self.mention(path);
        }
    }

    fn bind(&mut self, name: String, binding: Binding) {
        self.module().names.entry(name).or_default().push(binding);
    }

    fn mention(&mut self, path: Segments) {
        if !self.in_test_code && !path.is_empty() {
            self.module().mentions.push(path);
        }
    }
}

/// A node's attributes are visited first, so `#[cfg(test)]` holds from there to the end of the node.
macro_rules! bound_test_code {
    ($($method:ident: $node:ty),*) => {$(
        fn $method(&mut self, node: &'ast $node) {
            let outside = self.in_test_code;
            visit::$method(self, node);
            self.in_test_code = outside;
        }
    )*};
}

impl<'ast> Visit<'ast> for Reader<'_> {
    bound_test_code!(
        visit_impl_item: syn::ImplItem,
        visit_trait_item: syn::TraitItem,
        visit_field: syn::Field,
        visit_variant: syn::Variant,
        visit_fn_arg: syn::FnArg,
        visit_stmt: syn::Stmt,
        visit_arm: syn::Arm,
        visit_expr: syn::Expr,
        visit_field_value: syn::FieldValue,
        visit_field_pat: syn::FieldPat
    );

    fn visit_attribute(&mut self, attribute: &'ast Attribute) {
        if attribute.path().is_ident("cfg") {
            self.in_test_code |= attribute.parse_args().is_ok_and(|condition| requires_test(&condition));
        } else if let Meta::List(list) = &attribute.meta {
            self.visit_token_stream(&list.tokens);
        }
    }

    fn visit_item(&mut self, item: &'ast Item) {
        let outside = self.in_test_code;
        match item {
            Item::Mod(syn::ItemMod { attrs, .. }) | Item::Use(syn::ItemUse { attrs, .. }) => {
                for attribute in attrs {
                    self.visit_attribute(attribute);
                }
            }
            _ => visit::visit_item(self, item),
        }
        if !self.in_test_code {
            match item {
                Item::Mod(child) => self.read_child(child),
                Item::Use(import) => {
                    let is_reexport = !matches!(import.vis, Visibility::Inherited);
                    self.read_use(&import.tree, Vec::new(), is_reexport);
                }
                Item::Impl(block) => self.module().implemented.extend(type_path(&block.self_ty)),
                _ => {}
            }
            if let Some(name) = defined_name(item) {
                self.bind(name.to_string(), Binding::Item);
            }
        }
        self.in_test_code = outside;
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        self.mention(segments(path));
        visit::visit_path(self, path);
    }

    /// The arguments of macros and attributes are not parsed, so any run of names joined by `::` counts as a path.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let mut path = Vec::new();
        let mut colons = 0;
        let mut follows_dot = false;
        for token in tokens.clone() {
            match &token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) if colons == 2 => path.push(name.to_string()),
                TokenTree::Ident(name) if !follows_dot => {
                    self.mention(std::mem::replace(&mut path, vec![name.to_string()]));
                }
                _ => self.mention(std::mem::take(&mut path)),
            }
            if let TokenTree::Group(group) = &token {
                self.visit_token_stream(&group.stream());
            }
            colons = 0;
            // One dot leads to a field or a method; the second dot of a range does not.
            follows_dot = !follows_dot && matches!(&token, TokenTree::Punct(mark) if mark.as_char() == '.');
        }
        self.mention(path);
    }
}

fn segments(path: &syn::Path) -> Segments {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

fn type_path(written: &Type) -> Option<Segments> {
    match written {
        Type::Path(named) => Some(segments(&named.path)),
        Type::Reference(reference) => type_path(&reference.elem),
        _ => None,
    }
}

fn defined_name(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Macro(item) => item.ident.as_ref(),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        Item::Union(item) => Some(&item.ident),
        _ => None,
    }
}

/// Whether the condition of a `cfg` is `test`, alone or inside `all`.
fn requires_test(condition: &Meta) -> bool {
    match condition {
        Meta::Path(name) => name.is_ident("test"),
        Meta::List(list) if list.path.is_ident("all") => {
            let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
            parts.is_ok_and(|parts| parts.iter().any(requires_test))
        }
        _ => false,
    }
}

fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}
