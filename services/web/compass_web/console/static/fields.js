// What a person has put into a form, as against what the server drew.

const isCheckable = (field) => field.matches("[type=checkbox], [type=radio]");
const keyOf = (field) => (isCheckable(field) ? `${field.name}=${field.value}` : field.name);
const fieldsOf = (form) => [...form.elements].filter(isField);

export const isField = (node) => node.matches("input[name]:not([type=hidden]), textarea[name], select[name]");

function valueOf(field) {
  if (field.type === "file") return [...field.files];
  return isCheckable(field) ? field.checked : field.value;
}

function startOf(field) {
  if (field.options) return ([...field.options].find((each) => each.defaultSelected) ?? field.options[0])?.value ?? "";
  return isCheckable(field) ? field.defaultChecked : field.defaultValue;
}

function setValue(field, value) {
  if (field.type === "file") {
    const chosen = new DataTransfer();
    for (const file of value) chosen.items.add(file);
    field.files = chosen.files;
  } else field[isCheckable(field) ? "checked" : "value"] = value;
}

function setStart(field, value) {
  const shown = valueOf(field);
  if (field.options) for (const each of field.options) each.defaultSelected = each.value === value;
  else field[isCheckable(field) ? "defaultChecked" : "defaultValue"] = value;
  if (valueOf(field) !== shown) setValue(field, shown);
}

export const isChanged = (field) => (field.type === "file" ? field.files.length > 0 : valueOf(field) !== startOf(field));

export function showStart(field) {
  if (isChanged(field)) setValue(field, startOf(field));
}

const byKey = (fields) => Object.fromEntries(fields.map((field) => [keyOf(field), valueOf(field)]));

export const shownIn = (form) => byKey(fieldsOf(form));

// The values of the changed fields, of those that match `among`.
export const typedInto = (form, among = "*") => byKey(fieldsOf(form).filter((field) => field.matches(among) && isChanged(field)));

export function fill(form, typed) {
  for (const field of fieldsOf(form)) if (keyOf(field) in typed) setValue(field, typed[keyOf(field)]);
}

// Makes these the values that the fields started from. What the fields show stays.
export function rebase(form, values) {
  for (const field of fieldsOf(form)) if (keyOf(field) in values) setStart(field, values[keyOf(field)]);
}

// Each field's name and starting value, as the form would have sent them untouched.
export function startingValues(form) {
  const sendable = fieldsOf(form).filter((field) => !isCheckable(field) || field.defaultChecked);
  return sendable.map((field) => [field.name, isCheckable(field) ? field.value : startOf(field)]);
}

// What is left of a value once `sent` has gone: the text after it, or the other files.
export function remainder(value, sent) {
  if (Array.isArray(sent)) return value.filter((file) => !sent.includes(file));
  if (value === sent) return "";
  return typeof sent === "string" && value.startsWith(sent) ? value.slice(sent.length) : value;
}

export function without(typed, sent) {
  const left = Object.entries(typed).map(([key, value]) => [key, key in sent ? remainder(value, sent[key]) : value]);
  return Object.fromEntries(left.filter(([key, value]) => !(key in sent) || value.length !== 0));
}
