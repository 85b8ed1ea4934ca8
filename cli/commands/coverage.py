"""`opgrid coverage`"""

from collections import Counter, defaultdict

from opgrid.cli import options


def command(suites: options.Suites, only: options.Only = None) -> None:
    """Count a suite's builtins, versions and types. It lists what is missing."""
    from opgrid.flatmodel.model import BUILTINS
    from opgrid.runners.backends.litert_kernels import registered_versions

    cases, builtins = options.chosen_cases(suites, only, "1/1"), set(BUILTINS.values())
    counts = Counter(k for entry in cases for k in set(entry.kernels()) if k.name in builtins)
    used: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for kernel, count in sorted(counts.items()):
        used[kernel.name][kernel.version].append(f"{kernel.dtype or 'none'} ({count:,})")
    width = max(map(len, used), default=0)
    print(f"{'builtin':<{width}}  version  type of its data (cases)")
    for name, versions in used.items():
        for version, dtypes in versions.items():
            print(f"{name:<{width}}  {version:>7}  {', '.join(dtypes)}")

    registered = registered_versions()
    print("\nThe installed LiteRT has kernels for these, and no model holds them:")
    print(f"  builtins: {', '.join(sorted(registered.keys() - used.keys())) or 'none'}")
    gaps = {name: [v for v in registered.get(name, ()) if v not in used[name]] for name in used}
    listed = (f"{name} {'/'.join(map(str, gap))}" for name, gap in gaps.items() if gap)
    print(f"  versions: {', '.join(listed) or 'none'}")
    print(
        f"\n{len(used)} builtins ({len(registered)} have a kernel), "
        f"{sum(map(len, used.values()))} builtin-versions "
        f"({sum(map(len, registered.values()))} have a kernel), "
        f"{len({(kernel.name, kernel.dtype) for kernel in counts})} builtin-types"
    )
