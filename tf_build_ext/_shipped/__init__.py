"""The loader that is copied into users' packages, where the plugin may not be installed.

It imports only `_shared`, the standard library and the frameworks that call the ops. A build in
place also looks for the plugin, to rebuild with it.
"""
