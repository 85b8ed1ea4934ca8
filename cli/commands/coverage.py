"""`opgrid coverage`"""

from collections import defaultdict

from opgrid.cli import options


def command(
    suites: options.Suites,
    only: options.Only = None,
    modes: options.Modes = None,
    operators: options.Operators = None,
) -> None:
    """Count a suite's builtins, versions and types. It lists what is missing."""
    from opgrid.runners.backends.litert_kernels import registered_versions
    from opgrid.suite.coverage import coverage_of

    counts, tested = coverage_of(options.chosen_cases(suites, only, "1/1", modes, operators))
    held: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for kernel, count in sorted(counts.items()):
        held[kernel.name][kernel.version].append(f"{kernel.dtype or 'none'} ({count:,})")
    width = max(map(len, held), default=0)
    print(f"{'builtin':<{width}}  version  type of its data (cases)")
    for name, versions in held.items():
        for version, dtypes in versions.items():
            remark = "" if (name, version) in tested else "; not counted"
            print(f"{name:<{width}}  {version:>7}  {', '.join(dtypes)}{remark}")

    registered = registered_versions()
    print("\nA version counts if the reference kernels ran a case that uses what it added.")
    print("The installed LiteRT has kernels for these, and no case counts for them:")
    print(f"  builtins: {', '.join(sorted(registered.keys() - held.keys())) or 'none'}")
    gaps = {n: [v for v in registered.get(n, ()) if (n, v) not in tested] for n in held}
    listed = (f"{name} {'/'.join(map(str, gap))}" for name, gap in gaps.items() if gap)
    print(f"  versions: {', '.join(listed) or 'none'}")
    print(
        f"\n{len(held)} builtins ({len(registered)} have a kernel), "
        f"{len(tested)} builtin-versions "
        f"({sum(map(len, registered.values()))} have a kernel), "
        f"{len({(kernel.name, kernel.dtype) for kernel in counts})} builtin-types"
    )
