# Where SELinux is on, `make install` loads the policy module and labels what is there already.

install::
	@[ -n '$(DESTDIR)$(call lacks,selinux)' ] || [ ! -e /sys/fs/selinux/enforce ] || { \
	  selinux/install '$(PREFIX)' '$(CONF_DIR)' '$(STATE_DIR)' && \
	  restorecon -R -i '$(PREFIX)/bin/bobbind' '$(PREFIX)/libexec/bobbin' '$(CONF_DIR)' '$(STATE_DIR)' && \
	  echo 'Loaded the SELinux module.'; }

# The module stays while files have its types.
uninstall::
	@[ -n '$(DESTDIR)' ] || [ ! -e /sys/fs/selinux/enforce ] || \
	  echo 'The SELinux module is still loaded. After deleting $(STATE_DIR), run: semodule -r bobbin_mcs bobbin'
