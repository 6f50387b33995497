"""Append to .cirrus.yml: a repository's own machines, if it has any, then the tasks."""

load("cirrus", "env", "fs")


def main():
    parts = [env.get("REPO_CI_CONFIG_GIT_URL"), ".cirrus.tasks.yml"]
    return "\n".join([fs.read(part) for part in parts if part])
