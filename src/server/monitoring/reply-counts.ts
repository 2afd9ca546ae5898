/** How many replies each route has given, by status. */
export class ReplyCounts {
  readonly #byRoute = new Map<string, Map<number, number>>();

  add(route: string, status: number): void {
    const counts = this.#byRoute.get(route) ?? new Map<number, number>();
    this.#byRoute.set(route, counts.set(status, (counts.get(status) ?? 0) + 1));
  }

  all(): { route: string; status: number; count: number }[] {
    return [...this.#byRoute].flatMap(([route, counts]) =>
      [...counts].map(([status, count]) => ({ route, status, count })),
    );
  }
}
