// The place in the page is kept in the URL's fragment, as in #/jobs?state=dead.
import { Shared } from "./shared";

export interface Route {
  screen: string;
  query: URLSearchParams;
}

type Query = URLSearchParams | Record<string, string | number>;

function current(): Route {
  const [, screen = "", query] = /^#\/([^?]*)(?:\?(.*))?$/.exec(location.hash) ?? [];

  return { screen, query: new URLSearchParams(query) };
}

export const route = new Shared(current());

addEventListener("hashchange", () => route.set(current()));

export function href(screen: string, query: Query = {}): string {
  const text = new URLSearchParams(query as Record<string, string>).toString();

  return `#/${screen}${text && `?${text}`}`;
}

export function jobHref(id: number): string {
  return href("job", { id });
}

export function go(to: string): void {
  location.hash = to;
}

/** This screen's address with some keys changed.  An empty value removes its key. */
export function hrefWith(changes: Record<string, string | string[]>): string {
  const query = new URLSearchParams(route.value.query);

  for (const [key, values] of Object.entries(changes)) {
    query.delete(key);
    for (const value of [values].flat()) if (value) query.append(key, value);
  }
  return href(route.value.screen, query);
}
