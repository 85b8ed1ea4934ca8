"""The public name of the agent: `python -m opgrid.runners.agent --backend NAME`."""

from opgrid.runners.remote.agent import main

if __name__ == "__main__":
    main()
