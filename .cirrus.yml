# Cirrus CI configuration, in three parts like PostgreSQL's own.  This file says
# what kind of machine a task gets, .cirrus.tasks.yml has the tasks, and
# .cirrus.star joins them.

env:
  CONTAINER_IMAGE: debian:bookworm

# To run elsewhere, define this anchor again in a file of your own, and name
# that in the repository variable REPO_CI_CONFIG_GIT_URL.
default_linux_task_template: &linux_task_template
  container:
    image: $CONTAINER_IMAGE
    cpu: 2
    memory: 8G
